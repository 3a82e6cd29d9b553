const http = require("node:http");

// Calls `main(url)` with a server that is listening, and closes it afterwards.
exports.serve = (main) => {
  const server = http.createServer((request, response) => {
    if (request.url === "/slow") return;
    response.statusCode = request.url === "/user" ? 200 : 404;
    response.end();
  });
  server.listen(0, "127.0.0.1", async () => {
    try {
      await main(`http://127.0.0.1:${server.address().port}`);
    } finally {
      server.close();
      server.closeAllConnections();
    }
  });
};
