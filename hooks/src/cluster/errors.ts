export interface ApiStatus {
  reason?: string;
  message?: string;
  details?: { kind?: string; name?: string; causes?: { field?: string; message?: string }[] };
  metadata?: { continue?: string };
}

/** The API server answered, and said no. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    readonly status: ApiStatus,
  ) {
    super(status.message ?? `HTTP ${code}`);
    this.name = "ApiError";
  }
}

/** No answer, or none that can be trusted. */
export class UnreachableError extends Error {
  override name = "UnreachableError";
}

/** A credential plugin, or the like, gave nothing to send. */
export class CredentialsError extends Error {
  override name = "CredentialsError";
}

/** An answer was longer than its request was willing to hold in memory. */
export class OverflowError extends Error {
  override name = "OverflowError";
}

/** The run was told to stop: a signal, its deadline, or a lost lock. */
export class StoppedError extends Error {
  override name = "StoppedError";
}

export function isApiError(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && (codes.length === 0 || codes.includes(error.code));
}

/** For `.catch(ignoring(404))`: these answers are outcomes, and give undefined. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (isApiError(error, ...codes)) return undefined;
    throw error;
  };
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === "") return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
