import type { Cluster } from "../cluster/cluster.js";

/** For `pMap`, where it only reads: its other calls go on after one has failed. */
export const FEW_AT_ONCE = { concurrency: 8 };

const FIRST_WIDTH = 8;
/** Past this, more requests at once only lengthen the server's queue. */
const SLOW_MS = 1_000;
/** Behind webhooks a write is slow at any width, and one at a time would only be slower. */
const LEAST_WHEN_SLOW = 4;

/** How many requests to have in flight: more while the server keeps up, half when it is slow or sends a 429. */
export class Width {
  private width: number;
  private hasBackedOff = false;
  private quietUntil = 0;

  constructor(
    private readonly most: number,
    private readonly slowMs = SLOW_MS,
  ) {
    this.width = Math.min(FIRST_WIDTH, most);
  }

  get value(): number {
    return Math.floor(this.width);
  }

  observe(started: number, ended: number, wasThrottled: boolean): void {
    if (!wasThrottled && ended - started < this.slowMs) {
      this.width = Math.min(this.most, this.width + (this.hasBackedOff ? 1 / this.width : 1));
    } else if (started >= this.quietUntil) {
      // Requests that were already in flight say nothing about the new width.
      this.width = Math.max(wasThrottled ? 1 : Math.min(LEAST_WHEN_SLOW, this.width), this.width / 2);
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
    slowMs?: number,
  ) {
    this.width = new Width(most, slowMs);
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
