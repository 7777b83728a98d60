/** What came of listing a CRD's objects at one version. An empty list converts nothing, and so proves nothing. */
export type Reading = { version: string } & ({ outcome: "read" | "empty" } | { outcome: "failed"; error: string });

export type FailedReading = Reading & { outcome: "failed" };

export function failures(readings: readonly Reading[]): FailedReading[] {
  return readings.filter((reading) => reading.outcome === "failed");
}

export function describeFailure({ version, error }: Pick<FailedReading, "version" | "error">): string {
  return `its objects can't be read at ${version}: ${error}`;
}
