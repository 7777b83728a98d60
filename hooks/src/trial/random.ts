import { fingerprint } from "../model/json.js";

/** Choices that depend on the seed alone, so that a run can be repeated. */
export class Random {
  private state: number;

  constructor(...seed: (string | number)[]) {
    this.state = (fingerprint(seed) % 2_147_483_646) + 1;
  }

  /** From 0 to just below `count`. It is Park and Miller's generator. */
  below(count: number): number {
    this.state = (this.state * 48_271) % 2_147_483_647;
    return Math.floor((this.state / 2_147_483_647) * count);
  }

  chance(probability: number): boolean {
    return this.below(1_000) < probability * 1_000;
  }

  /** `options` must not be empty. */
  pick<T>(options: readonly T[]): T {
    return options[this.below(options.length)] as T;
  }
}
