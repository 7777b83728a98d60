import type { Schema } from "../../../../hooks/src/model/crd.js";
import type { Json } from "../../../../hooks/src/model/json.js";

/** A schema, and values on both sides of it. Which side is for the API server to say. */
export type Specimen = [Schema, Json[]];

const text: Schema = { type: "string", maxLength: 64 };
const int: Schema = { type: "integer" };
const list = (items: Schema, more: Schema = {}): Schema => ({ type: "array", maxItems: 8, items, ...more });
const object = (properties: Record<string, Schema>, more: Schema = {}): Schema => ({
  type: "object",
  properties,
  ...more,
});
const map = (values: Schema): Schema => ({ type: "object", maxProperties: 8, additionalProperties: values });
const ruled = (schema: Schema, rule: string): Schema => ({ ...schema, "x-kubernetes-validations": [{ rule }] });
const format = (name: string, ...values: Json[]): Specimen => [
  { type: "string", format: name },
  [...values, "", "?", 5, ["a"], {}],
];
const rules = (schema: Schema, values: Json[], ...expressions: string[]): Specimen[] =>
  expressions.map((rule) => [ruled(schema, rule), values]);

const SCALARS: Json[] = [null, true, 0, 1.5, 2 ** 31, 9007199254740993n, 2n ** 63n, 1e30, "", "5", [], {}];
const POD = { apiVersion: "v1", kind: "Pod" };
const SET: Schema = { "x-kubernetes-list-type": "set" };

// prettier-ignore
export const KEYWORDS: Specimen[] = [
  ...["string", "integer", "number", "boolean", "object"].map((type): Specimen => [{ type }, SCALARS]),
  [{ type: "integer", format: "int32" }, [2 ** 31 - 1, 2 ** 31, -(2 ** 31), -(2 ** 31) - 1]],
  [{ type: "integer", format: "int32", maximum: 2 ** 32 - 1 }, [1]],
  [{ type: "integer", format: "int64" }, [2n ** 63n - 1n, 2n ** 63n, 1.5]],
  [{ type: "number", format: "float" }, [1, 1.5, 1e300]],
  [{ "x-kubernetes-int-or-string": true, anyOf: [{ type: "integer" }, { type: "string" }], pattern: "^\\d+%$" }, [...SCALARS, "5%"]],
  [{ "x-kubernetes-preserve-unknown-fields": true }, SCALARS],
  [list(text), [[null], ["a"], [1], Array(9).fill("a"), "a"]],
  [list({ ...text, nullable: true }), [[null], ["a", null]]],
  [list({ ...text, default: "a" }, { minItems: 1 }), [[null], []]],
  [map({ ...int, minimum: 1 }), [{ a: 1 }, { a: 0 }, { a: null }, { constructor: 0 }, JSON.parse('{"__proto__": 0}')]],
  [{ ...map(int), minProperties: 1, maxProperties: 2 }, [{}, { a: 1 }, { a: 1, b: 1, c: 1 }, { a: null }]],
  [{ type: "string", nullable: true, enum: ["a"] }, [null, "a", "b"]],
  [{ type: "string", nullable: true, enum: ["a", null] }, [null, "a"]],
  [{ type: "integer", enum: [1, 9007199254740993n] }, [1, 2, 9007199254740993n, 9007199254740992n]],
  [object({ valueOf: int }, { enum: [{ valueOf: 1 }] }), [{ valueOf: 1 }, { valueOf: 2 }]],
  [{ ...int, minimum: 1, maximum: 10, exclusiveMaximum: true }, [0, 1, 9, 10]],
  [{ ...int, maximum: 9007199254740992n }, [9007199254740992n, 9007199254740993n]],
  [{ type: "number", minimum: 0.5, exclusiveMinimum: true }, [0.5, 0.6, 0, 1]],
  [{ type: "number", minimum: 0.5, maximum: 2.5, exclusiveMaximum: true }, [0, 0.4, 1, 2, 2.4, 3]],
  [{ type: "number", multipleOf: 1.5 }, [3, 4, 4.5, 4.6]],
  [{ ...int, multipleOf: 3 }, [0, 9, 10, -3, 9007199254740993n, 9007199254740994n]],
  [{ type: "number", multipleOf: 0.1 }, [0.3, 0.35, 1.1, -0.3, 2]],
  [{ type: "string", minLength: 2, maxLength: 2 }, ["😀", "😀😀", "é", "abc"]],
  [{ type: "string", pattern: "(?i)^[[:alpha:]]\\pL\\z" }, ["Aé", "a1", "ab\n"]],
  [{ type: "string", pattern: "^(a+)+$" }, ["aaa", `${"a".repeat(60)}!`, "a\n"]],
  [{ type: "string", pattern: "^.\\s$" }, ["😀 ", "a\u00a0", "\r\t"]],
  [object({ constructor: text, a: { ...text, nullable: true }, b: { ...text, default: "x" } }, { required: ["constructor", "a", "b"] }),
    [{ a: "" }, { constructor: "", a: null }, { constructor: null, a: "" }]],
  [object({ a: int, b: int }, { oneOf: [{ required: ["a"] }, { required: ["b"] }] }), [{}, { a: 1 }, { a: 1, b: 1 }]],
  [object({ a: int, b: int }, { anyOf: [{ properties: { a: { minimum: 5 } } }, { required: ["b"] }], not: { required: ["a", "b"] } }),
    [{}, { a: 1 }, { a: 5 }, { a: 1, b: 1 }]],
  [{ ...text, allOf: [{ minLength: 2 }, { pattern: "^a" }] }, ["a", "ab", "bb"]],
  [list(int, SET), [[1, 2], [1, 1], [9007199254740993n, 9007199254740992n]]],
  [list(object({ a: text, b: { ...int, default: 1 }, c: int }, { required: ["a"] }), { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a", "b"] }),
    [[{ a: "x" }, { a: "x", b: 2 }], [{ a: "x", c: 1 }, { a: "x", b: 1 }], [{}]]],
  [{ type: "object", "x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true },
    [POD, {}, { kind: "Pod" }, { ...POD, kind: "a b" }, { ...POD, apiVersion: "a/b/c" }, { ...POD, metadata: 1 },
      ...[{ name: "A b" }, { name: "a/b" }, { namespace: "A" }, { labels: { "a/b": "c" } }, { labels: { a: "-" } }, { labels: { a: 1 } }, { annotations: { "a b": "" } }].map((metadata) => ({ ...POD, metadata }))]],
  format("date-time", "2024-02-29T10:00:00Z", "2023-02-29T10:00:00Z", "2024-01-01t10:00:00.123+01:00", "2024-01-01T24:00:00Z", "2024-01-01T10:00:00", "2024-01-01"),
  format("date", "2024-02-29", "2024-04-31", "2024-1-1"),
  format("duration", "1h30m", "1.5s", "3 days", "5", "0", "-1ms", "1y", "P1D", ".s"),
  format("byte", "YQ==", "YQ", "YWJj", "Y Q=", "YQ==\n", "_-__"),
  format("uri", "https://a.example/b?c#d", "/path", "a/b", "mailto:a@b", "http://a b/", "http://a:x/", "http://[::1]:80/%zz", "http://u:p@a/a b", "http://a#b"),
  format("email", "a@example.com", "A B <a@b>", "a", "a..b@c", "a@", "a b@c"),
  format("hostname", "example.com", "a", "a-b", "ab-c", "a.b", "-a.com", "a.com.", "1.2.3.4", "bücher.de", `${"a".repeat(64)}.com`),
  format("ipv4", "10.0.0.1", "010.0.0.1", "256.0.0.1", "::1", "::ffff:1.2.3.4", "1.2.3"),
  format("ipv6", "::1", "::", "1:2:3:4:5:6:7:8", "1::2::3", "1:2:3:4:5:6:7::8", "::ffff:1.2.3.4", "fe80::1%eth0", "1.2.3.4"),
  format("cidr", "10.0.0.1/8", "10.0.0.0/33", "::/0", "10.0.0.0", "010.0.0.0/08"),
  format("mac", "01:23:45:67:89:ab", "01-23-45-67-89-AB", "0123.4567.89ab", "01:23:45:67:89", "01:23-45:67:89:ab"),
  ...["uuid", "uuid3", "uuid4", "uuid5"].map((name) => format(name, ...["3", "4", "5"].map((v) => `a8098c1a-f86e-${v}1da-bd1a-00112444be1e`), "A8098C1AF86E41DA0D1A00112444BE1E")),
  ...["isbn", "isbn10", "isbn13"].map((name) => format(name, "0-306-40615-2", "0306406153", "978-0306406157", "9780306406158")),
  format("creditcard", "4111 1111 1111 1111", "4111111111111112"),
  format("ssn", "111-11-1111", "111111111"),
  format("hexcolor", "#fff", "FFFFFF", "#ffff"),
  format("rgbcolor", "rgb(0, 128,255)", "rgb(0,0,256)"),
  format("bsonobjectid", "507f1f77bcf86cd799439011", "507f"),
  format("no-such-format", "a"),
];

const WORDS = ["", "a", "Ab", "a,b,c", " a\t", "😀é-a", "aXa", "É", "12"];
const INTS = [[], [1], [1, 2, 3], [3, 1, 1], [2n ** 63n - 1n, 1]];
const ADDRESSES = [
  "10.1.2.3",
  "010.1.2.3",
  "127.0.0.1",
  "0.0.0.0",
  "169.254.0.1",
  "224.0.0.1",
  "::1",
  "2001:DB8::1",
  "2001:db8:0:0:1::1",
  "2001:db8::1:0:0:1",
  "ff02::1",
  "::ffff:1.2.3.4",
  "x",
];
const AMOUNTS = ["1", "1Gi", "1024Mi", "1.5", "500m", "1e3", "1k", "-1", "1K", "1 Gi", "", "Gi"];
const URLS = ["https://example.com:8443/a b?k=1&k=2", "https://[::1]/", "/path", "example.com", "http://a/#b"];
const PAIR = object({ a: int, b: int });
const PAIRS = [{}, { a: 1 }, { a: 0, b: 0 }, { a: 4, b: 2 }, { b: 1 }];

/** Rules that Kubernetes 1.29 compiles. */
// prettier-ignore
export const RULES: Specimen[] = [
  ...rules(text, WORDS, "size(self) == 4 || self.size() == 1", "self.matches('^(?i)a\\\\pL*$')", "self.matches(r'^\\d+$')", "self.lowerAscii() == self",
    "self.upperAscii() == self", "self.trim() == 'a'", "self.split(',').size() == 3", "self.split(',', 2)[1] == 'b,c'", "self.split('').size() == 2",
    "self.indexOf('a') == 3", "self.lastIndexOf('a') == 2", "self.indexOf('a', 1) > 0", "self.charAt(1) == 'é'", "self.substring(1, 3) != 'é-'", "self.substring(2) == ''",
    "self.replace('a', 'b') == 'bXb'", "self.replace('a', 'b', 1) == 'bXa'", "self.find('[0-9]+') == '12'", "self.findAll('[a-c]').size() == 2", "self.findAll('a*').size() == 2",
    "self.startsWith('a') && !self.endsWith('c') || self.contains('é')", "int(self) > 5", "double(self) > 5.0", "self + 'x' in ['ax', \"12x\"]", "self < 'a'", "{'a': true, 'constructor': false}[self]", "size(bytes(self)) == 2"),
  ...rules(list(int), INTS, "self.isSorted()", "self.sum() == 6", "self.min() == 1", "self.max() < 3", "self.indexOf(1) == self.lastIndexOf(1)", "self[0] == 1",
    "self.all(a, self.exists_one(b, a == b))", "self.filter(a, a > 1) + [4] == [2, 3, 4]", "2 in self", "self.map(a, a > 1, a).size() == 1"),
  ...rules(list(text), [[], ["a"], ["a", "b"]], "self.join('.') == 'a.b'", "self.join() == 'a'"),
  ...rules(PAIR, PAIRS, "self.a > 0", "has(self.a) != has(self.b)", "self.a / self.b == 2", "self.a % self.b == 0", "self.a > 0 || self.b > 0", "!(self.a > 0 && self.b > 1)",
    "(has(self.a) ? 1 : 0) + (has(self.b) ? 1 : 0) == 1", "[has(self.a), has(self.b)].exists_one(x, x)", "-self.a == -1", "double(self.a) / 8.0 == 0.5", "string(self.a) == '4'", "uint(self.a) > 1u"),
  ...rules(list(PAIR), [[], [{}], [{ a: 1 }, {}], [{}, { a: 0 }], [{ a: 1 }, { a: 1 }]], "self.all(x, x.a > 0)", "self.exists(x, x.a > 0)", "has(self[0].a)", "self[0] == self[1]"),
  ...rules(map(text), [{}, { a: "b" }, { constructor: "b" }, { "x.y": "" }], "'constructor' in self", "self.all(k, self[k] != '')", "has(self.a)", "self == {'a': 'b'}", "size(self) > 0"),
  ...rules(object({ namespace: text, "a-b": text, "a.b": text, a__b: text, n: { ...text, nullable: true } }), [{}, { namespace: "", "a-b": "", "a.b": "", a__b: "" }, { n: null }, { n: "" }],
    "has(self.__namespace__) && has(self.a__dash__b) && has(self.a__dot__b) && has(self.a__underscores__b)", "has(self.n)"),
  ...rules(object({ s: list(int, SET), l: list(int) }), [{ s: [1, 2], l: [1, 2] }, { s: [2, 1], l: [2, 1] }, { s: [], l: [] }], "self.s == [1, 2]", "self.l == [1, 2]"),
  ...rules({ "x-kubernetes-int-or-string": true }, [5, 500, "5%", "x"], "type(self) == string ? self.endsWith('%') : self < 100", "self == 5 || self == 'x'"),
  ...rules({ type: "number" }, [1, 1.5, 3], "self / 2.0 == 0.5", "type(self) == double && int(self) == 1"),
  ...rules(int, [9007199254740993n, 9007199254740992n, 2n ** 63n - 1n], "self + 1 > 9007199254740993"),
  ...rules({ ...text, format: "duration" }, ["1h", "90m", "-1s", "2 days"], "self > duration('1h')", "self.getMinutes() == 90", "self + duration('1s') == duration('0')"),
  ...rules(text, ["1h", "1d", "0", "1.5ms", "-2s"], "duration(self) >= duration('1ms')", "string(duration(self)) == '3600s'"),
  ...rules({ ...text, format: "date-time" }, ["2024-01-01T00:00:00Z", "2024-06-15T23:30:00-02:00"], "self > timestamp('2024-03-01T00:00:00Z')", "self.getDate() == 16",
    "self.getDayOfWeek() == 1", "self.getHours('America/New_York') == 19", "self + duration('24h') - timestamp('2024-01-01T00:00:00Z') == duration('24h')", "int(self) == 1704067200"),
  ...rules({ ...text, format: "byte" }, ["YQ==", "YWI="], "self == b'a'", "size(self) == 2"),
  ...rules(text, URLS, "isURL(self)", "url(self).getScheme() == 'https'", "url(self).getHostname() == '::1'", "url(self).getPort() == '8443'", "url(self).getHost() == ''",
    "url(self).getEscapedPath() in ['/a%20b', '/']", "url(self).getQuery()['k'] == ['1', '2']"),
  ...rules(int, [1], "self != oldSelf"),
];

/** What needs Kubernetes 1.34: an older one lacks the functions, overrates the cost, or parses more loosely. */
// prettier-ignore
export const NEWER_RULES: Specimen[] = [
  format("ipv6", "00001::"),
  ...rules(text, ADDRESSES, "isIP(self)", "ip(self).family() == 4", "ip.isCanonical(self)", "ip(self).isLoopback() || ip(self).isUnspecified()", "ip(self).isGlobalUnicast()",
    "ip(self).isLinkLocalUnicast() || ip(self).isLinkLocalMulticast()", "cidr('10.0.0.0/8').containsIP(ip(self))", "string(ip(self)) == '2001:db8::1'"),
  ...rules(text, ["10.0.0.0/8", "10.1.0.1/16", "10.0.0.0/33", "::/0", "x"], "isCIDR(self)", "cidr(self) == cidr(self).masked()", "cidr('10.0.0.0/9').containsCIDR(self)",
    "cidr(self).prefixLength() == 8", "cidr(self).ip().family() == 6"),
  ...rules(text, AMOUNTS, "isQuantity(self)", "quantity(self).isInteger()", "quantity(self).asInteger() == 1000", "quantity(self) == quantity('1Gi')", "quantity(self).isGreaterThan(quantity('1'))",
    "quantity(self).add(1).sub(quantity('500m')).compareTo(quantity('1')) == 0", "quantity(self).asApproximateFloat() < 1.0"),
  ...rules(text, ["1.2.3", "v1.2.3", "1.2", "1.10.0-rc.1", "01.2.3"], "isSemver(self)", "isSemver(self, true)", "semver(self).isLessThan(semver('1.10.0'))", "semver(self, true).minor() == 2"),
  ...rules(text, ["a", "a.b", "a/b", "a-", "1a", ""], ...["dns1123Label", "dns1123Subdomain", "dns1035Label", "qualifiedName", "labelValue", "dns1123LabelPrefix"].map((name) => `!format.${name}().validate(self).hasValue()`),
    "format.named(self).hasValue() || self == 'a'", "'%s!'.format([self]) == 'a!'", "strings.quote(self) == '\"a\"'"),
  ...rules(list(int), INTS, "sets.contains(self, [1, 3])", "sets.equivalent(self, [1, 3])", "sets.intersects(self, [2])", "self.all(i, v, v == i + 1)", "self.existsOne(i, v, v == 1)",
    "self.transformList(i, v, v > 1, i) == [1, 2]", "self.transformMap(i, v, v)[0] == 1", "self.map(a, a * 2).exists(a, a == 6)",
    "self[?1].orValue(0) == 2", "self.first().orValue(0) == 3"),
  ...rules(map(text), [{}, { a: "a" }, { a: "b" }], "self.all(k, v, k == v)", "self[?'a'].hasValue()", "self.transformMapEntry(k, v, {v: k}) == {'b': 'a'}"),
  ...rules(PAIR, PAIRS, "self.?a.orValue(0) > 0", "self.?a.or(self.?b).hasValue()", "self.?a == self.?b", "self.?a.optMap(a, a > 1).orValue(true)", "self.?a.optFlatMap(a, optional.ofNonZeroValue(a)).hasValue()", "self.?a == optional.of(1)"),
  ...rules(object({ namespace: text, p: PAIR }), [{}, { namespace: "a" }, { p: {} }, { p: { a: 1 } }], "has(self.namespace)", "has(self.?p.a)", "self.?p.a.orValue(0) == 1", "has(self.p.a)"),
  [{ ...int, "x-kubernetes-validations": [{ rule: "oldSelf.hasValue() || self > 1", optionalOldSelf: true }] }, [1, 2]],
];

export function specimenSchema(specimens: Specimen[]): Schema {
  return object({ spec: object(Object.fromEntries(specimens.map(([schema], i) => [`f${i}`, schema]))) });
}
