import { ApiError, CredentialsError } from "./errors.js";

export interface Failure {
  error: unknown;
  attempt: number;
  /** Since the request was first sent. */
  elapsedMs: number;
  /** Whether this server has answered before: if so, silence is a restart and not a wrong address. */
  known: boolean;
  retryAfterSeconds?: number;
}

const OUTAGE_MS = 90_000;
const THROTTLED_MS = 600_000;

/** How long to wait before sending a request again; undefined when that won't help. */
export function retryDelay({ error, attempt, elapsedMs, known, retryAfterSeconds }: Failure): number | undefined {
  const backoff = Math.min(2_000, 100 * 2 ** attempt) * (0.75 + Math.random() / 2);
  // A plugin that has never worked would only prompt, or complain, again.
  if (error instanceof CredentialsError && !known) return undefined;
  if (!(error instanceof ApiError)) return (known ? elapsedMs < OUTAGE_MS : elapsedMs < 1_000) ? backoff : undefined;
  const asked = retryAfterSeconds === undefined ? backoff : Math.min(retryAfterSeconds, 30) * 1_000 + backoff / 4;
  // A dead webhook fails every request, and goes on doing so. While it keeps a watch cache from filling, that is a 429.
  if (error.code >= 429 && error.message.includes("conversion webhook")) return attempt < 1 ? backoff : undefined;
  if (error.code === 429) return elapsedMs < THROTTLED_MS ? asked : undefined;
  if ([502, 503, 504].includes(error.code)) return elapsedMs < (known ? OUTAGE_MS : 5_000) ? asked : undefined;
  if (error.code >= 500) return attempt < (error.message.includes("webhook") ? 1 : 5) ? asked : undefined;
  // An API server that has just restarted knows no tokens and no roles for a moment.
  if (error.code === 401) return attempt < (known ? 4 : 1) ? backoff : undefined;
  return undefined;
}
