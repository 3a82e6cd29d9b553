"""URLs as the web reads them: the address of a server, and the content of a `data:` URL."""

import binascii
import functools
import importlib
import re
import reprlib
import sysconfig
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from yarl import URL

from jsloop.platform.fetching.headers import TOKEN

# Both follow the URL standard. upa-url is much quicker, but importing it turns the GIL back on.
_PARSER = "pywhatwgurl" if sysconfig.get_config_var("Py_GIL_DISABLED") else "upa_url"
WebURL = importlib.import_module(_PARSER).URL

_DATA = re.compile(r"[\0- ]*data:", re.IGNORECASE)
_BASE64 = re.compile(r"; *base64$", re.IGNORECASE)
_PARAMETER = re.compile(r';\s*([^;=]*)(?:=("(?:[^"\\]|\\.)*"|[^;]*))?[^;]*')


class Address(NamedTuple):
    url: URL
    text: str
    origin: str
    label: str  # for error messages and logs, where a token in the query does not belong


def is_data(written: str) -> bool:
    return _DATA.match(written) is not None


def normalized(written: str) -> str:
    """The URL as a `Request` shows it. It is one that `fetch` can take."""
    if not is_data(written):
        address_of(written)
    href: str = _parse(written).href
    return href


@functools.lru_cache(maxsize=256)
def address_of(written: str, base: str | None = None) -> Address:
    url = _parse(written, base)
    if url.protocol not in ("http:", "https:"):
        raise _invalid(written)
    if url.username or url.password:
        raise TypeError("a URL cannot hold credentials; send them in an Authorization header")
    text = url.href.partition("#")[0]
    return Address(URL(text, encoded=True), text, url.origin, text.partition("?")[0])


def read_data(url: str) -> tuple[str, bytes]:
    """The content type and the bytes of a normalized `data:` URL, by the Fetch standard's rules."""
    head, comma, payload = url.removeprefix("data:").partition(",")
    if not comma:
        raise ValueError("it has no comma before its content")
    content = unquote_to_bytes(payload)
    head, is_base64 = _BASE64.subn("", head.strip())
    if is_base64:
        content = content.translate(None, b" \t\n\f\r")
        if not re.fullmatch(rb"[A-Za-z0-9+/]*={0,2}", content) or (
            len(content) % 4 if content.endswith(b"=") else len(content) % 4 == 1
        ):
            raise ValueError("its content is not valid base64")
        content = binascii.a2b_base64(content + b"==")
    return _content_type("text/plain" + head if head.startswith(";") else head), content


def _content_type(written: str) -> str:
    kind, _, subtype = written.partition(";")[0].strip().lower().partition("/")
    if not (TOKEN.fullmatch(kind) and TOKEN.fullmatch(subtype)):
        return "text/plain;charset=US-ASCII"
    parameters: dict[str, str] = {}
    for name, value in _PARAMETER.findall(written):
        if TOKEN.fullmatch(name) and value.strip():
            text = value.rstrip().removeprefix('"').removesuffix('"')
            parameters.setdefault(name.lower(), text if TOKEN.fullmatch(text) else f'"{text}"')
    return ";".join([f"{kind}/{subtype}", *map("=".join, parameters.items())])


def _parse(written: str, base: str | None = None) -> Any:
    # aiohttp keeps a header's bytes that are no UTF-8 as surrogates, and Node replaces them.
    url = WebURL.parse(written.encode(errors="surrogateescape").decode(errors="replace"), base)
    if url is None:
        raise _invalid(written)
    return url


def _invalid(written: str) -> TypeError:
    return TypeError(
        "fetch() needs a valid URL that starts with http:// or https://, or a data: URL, "
        f"not {reprlib.repr(written)}"
    )
