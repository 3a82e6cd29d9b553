const { serve } = require("./_server.js");

async function main(url) {
  const get = (path, timeout) => fetch(url + path, {
    signal: AbortSignal.timeout(timeout),
  });

  const requests = [
    get("/slow", 200),
    get("/user", 60_000),
    get("/missing", 60_000),
  ];
  console.log("requests started");
  const results = await Promise.allSettled(requests);
  for (const { status, value } of results) {
    if (status === "fulfilled") {
      console.log("answered:", value.status);
    }
  }
  for (const { status, reason } of results) {
    if (status === "rejected") {
      console.log("failed:", reason.name);
    }
  }
}

serve(main);
