import { expect, test } from "@jest/globals";
import { proxyFromEnvironment } from "../../../hooks/src/cluster/proxy.js";

test.each([
  ["https://api.example.com", "", true],
  ["https://api.example.com", ".example.com", false],
  ["https://api.example.com:6443", "other.org, example.com:6443", false],
  ["https://notexample.com", "example.com", true],
  ["https://192.0.2.7", "192.0.2.0/24", false],
  ["https://[2001:db8::1]", "2001:db8::/32", false],
  ["https://127.0.0.1", "", false],
])("%s with NO_PROXY=%s is proxied: %s", (server, NO_PROXY, isProxied) => {
  const proxy = proxyFromEnvironment(new URL(server), { https_proxy: "proxy.example:3128", NO_PROXY });
  expect(proxy).toBe(isProxied ? "http://proxy.example:3128" : undefined);
});
