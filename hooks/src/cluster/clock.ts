/** A Date header counts in whole seconds. */
const TOLERANCE_MS = 1_500;

/** How far the server's clock is ahead of ours, at the least. A slow answer is no sign that they differ. */
export function clockOffset(dateHeader: string | undefined, sent: number, received: number): number {
  const server = Date.parse(dateHeader ?? "") + 500;
  if (server > received + TOLERANCE_MS) return server - received;
  return server < sent - TOLERANCE_MS ? server - sent : 0;
}
