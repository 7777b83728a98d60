export type Query = Record<string, string | number | boolean | undefined>;

export interface Request {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Query;
  body?: unknown;
  patch?: "merge" | "json" | "apply";
  /** Ask for `metadata` alone. */
  metadataOnly?: "object" | "list";
  /** In place of plain JSON. */
  accept?: string;
  /** Goes ahead of the rate limit, and is sent even after a stop: for the lock. */
  urgent?: boolean;
  /** A longer answer throws an OverflowError. */
  mostBytes?: number;
  /** It reads what another request's error may quote, and its own error is never shown. */
  isForHiding?: boolean;
}
