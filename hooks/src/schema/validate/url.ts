export interface RequestUri {
  scheme: string;
  /** With the port. */
  host: string;
  path: string;
  query: string;
}

const BAD_ESCAPE = /%(?![\da-f]{2})/i;
const HOST = /^(?:[\w\-.~!$&'()*+,;=:[\]<>"\u0080-\uffff]|%25|%[89a-f][\da-f])*$/i;

/** Go's url.ParseRequestURI, which wants an absolute URL or an absolute path. WHATWG's URL differs on most edges. */
export function parseRequestUri(text: string): RequestUri | undefined {
  if (text === "*") return { scheme: "", host: "", path: "*", query: "" };
  if (text.length > 100_000 || /[^ -~\u0080-\uffff]/.test(text)) return undefined;
  const [, name = "", rest = "", query = ""] = /^(?:([a-z][a-z\d+.-]*):)?([^?]*)(?:\?(.*))?$/is.exec(text) ?? [];
  const scheme = name.toLowerCase();
  if (!rest.startsWith("/")) return scheme === "" ? undefined : { scheme, host: "", path: "", query };
  const [, authority = "", path = rest] = (scheme !== "" && /^\/\/([^/]*)(.*)$/s.exec(rest)) || [];
  const at = authority.lastIndexOf("@");
  const user = authority.slice(0, Math.max(at, 0));
  const host = authority.slice(at + 1);
  const isUser = /^[\w\-.:~!$&'()*+,;=%@]*$/.test(user) && !BAD_ESCAPE.test(user);
  return isUser && isHost(host) && !BAD_ESCAPE.test(path) ? { scheme, host, path, query } : undefined;
}

function isHost(host: string): boolean {
  const end = host.startsWith("[") ? host.lastIndexOf("]") + 1 : host.lastIndexOf(":");
  return (end < 0 || /^(?::\d*)?$/.test(host.slice(end))) && HOST.test(host);
}
