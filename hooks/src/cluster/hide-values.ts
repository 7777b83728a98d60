import { HIDDEN, hideIn, hidesValues } from "../model/hidden.js";
import { isObject } from "../model/json.js";
import { ApiError } from "./errors.js";
import { CRDS } from "./paths.js";
import type { Request } from "./request.js";

type Cluster = { request(request: Request): Promise<unknown> };

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
/** What the server itself says around a value. It holds no object's string, and other code reads it. */
const SERVER_WORDS = new RegExp(
  [
    `(supported values: (?:${QUOTED}(?:, )?)+`,
    `(?:admission|failed calling) webhook ${QUOTED}(?: denied the request)?`,
    String.raw`conversion webhook for \S+ Kind=\w+`,
    `Invalid value: "(?:null|string|object|array|integer|number|boolean)"`,
    "typed patch)",
  ].join("|"),
);
const REJECTED_VALUE = new RegExp(`((?:Invalid|Unsupported|Duplicate) value: )${QUOTED}`, "g");
/** A webhook's own reason, with the version that it was to convert from. One that starts with `Post` is the network's. */
const FAILED_CONVERSION = /conversion webhook for [^/\s]+\/(\w+), Kind=\w+ failed: (?!Post ")/;
const MOST_BYTES = 12_000_000;

/** The server, its policies and its webhooks quote objects in their errors. So the objects are read, to know what to hide. */
export async function withValuesHidden(cluster: Cluster, request: Request, error: ApiError): Promise<ApiError> {
  const { method = "GET", path, query, body, patch } = request;
  const [, storedAs] = FAILED_CONVERSION.exec(error.message) ?? [];
  const isVerdict =
    method !== "GET" &&
    [400, 403, 422, 500].includes(error.code) &&
    !/ cannot \w+ resource "|: Post "/.test(error.message);
  if (!hidesValues() || path.startsWith(`/apis/${CRDS.group}/`) || !(isVerdict || storedAs)) return error;

  const reading = {
    path: storedAs ? path.replace(/^(\/apis\/[^/]+\/)[^/]+/, `$1${storedAs}`) : path,
    query: method === "GET" ? query : undefined,
  };
  const live = method === "POST" ? undefined : await readOnce(cluster, reading);
  const stored = isObject(live) && Array.isArray(live.items) ? live.items : [live];
  const sent = patch === "json" ? valuesIn(body as { path: string; value?: unknown }[]) : [body];
  const hide = (text = ""): string =>
    text
      .split(SERVER_WORDS)
      .map((part, i) => (i % 2 ? part : hideIn(part.replace(REJECTED_VALUE, `$1"${HIDDEN}"`), ...stored, ...sent)))
      .join("");
  const { status } = error;
  const causes = status.details?.causes?.map((cause) => ({ ...cause, message: hide(cause.message) }));
  const details = status.details && { ...status.details, causes };
  return new ApiError(error.code, { ...status, message: hide(error.message), details });
}

function valuesIn(operations: { path: string; value?: unknown }[]): unknown[] {
  return operations.flatMap(({ path, value }) => (/^\/metadata\/(?!labels|annotations)/.test(path) ? [] : [value]));
}

function readOnce(cluster: Cluster, reading: Pick<Request, "path" | "query">): Promise<unknown> {
  return cluster.request({ ...reading, urgent: true, mostBytes: MOST_BYTES, isForHiding: true }).catch(() => undefined);
}
