import type { Cluster } from "../cluster/cluster.js";

const FIRST_WIDTH = 8;
/** Past this, more requests at once only lengthen the server's queue. */
const SLOW_MS = 1_000;

/** How many requests to have in flight: more while the server keeps up, half when it is slow or sends a 429. */
export class Width {
  private width: number;
  private hasBackedOff = false;
  private quietUntil = 0;

  constructor(private readonly most: number) {
    this.width = Math.min(FIRST_WIDTH, most);
  }

  get value(): number {
    return Math.floor(this.width);
  }

  observe(started: number, ended: number, wasThrottled: boolean): void {
    if (!wasThrottled && ended - started < SLOW_MS) {
      this.width = Math.min(this.most, this.width + (this.hasBackedOff ? 1 / this.width : 1));
    } else if (started >= this.quietUntil) {
      // Requests that were already in flight say nothing about the new width.
      this.width = Math.max(1, this.width / 2);
      this.hasBackedOff = true;
      this.quietUntil = ended;
    }
  }
}

/** Runs jobs side by side. After one throws, no more start, and `drain` throws that error. */
export class Pool {
  private running = 0;
  private failure?: { error: unknown };
  private wake?: () => void;
  private readonly width: Width;

  constructor(
    private readonly cluster: Cluster,
    most: number,
  ) {
    this.width = new Width(most);
  }

  /** Resolves once the job has started. */
  async add(job: () => Promise<void>): Promise<void> {
    while (this.running >= this.width.value && !this.failure) await this.anyEnd();
    if (this.failure) return this.drain();
    this.running++;
    const [started, throttled] = [performance.now(), this.cluster.throttled];
    void job()
      .catch((error: unknown) => (this.failure ??= { error }))
      .then(() => {
        this.width.observe(started, performance.now(), this.cluster.throttled > throttled);
        this.running--;
        this.wake?.();
      });
  }

  async drain(): Promise<void> {
    while (this.running > 0) await this.anyEnd();
    if (this.failure) throw this.failure.error;
  }

  private anyEnd(): Promise<void> {
    return new Promise((resolve) => (this.wake = resolve));
  }
}

/** `Promise.all` of a map, a few at a time. Nothing is still running when it throws. */
export async function mapFew<T, R>(items: readonly T[], work: (item: T) => Promise<R>, width = 8): Promise<R[]> {
  const results: R[] = [];
  const queue = [...items.entries()].reverse();
  const worker = async (): Promise<void> => {
    for (let next = queue.pop(); next; next = queue.pop()) {
      results[next[0]] = await work(next[1]).catch((error: unknown) => {
        queue.length = 0;
        throw error;
      });
    }
  };
  const ends = await Promise.allSettled(Array.from({ length: Math.min(width, items.length) }, worker));
  for (const end of ends) if (end.status === "rejected") throw end.reason;
  return results;
}
