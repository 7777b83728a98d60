/** Proofs are small. One that needs more cases than this is given up, and counts as not certain. */
const MOST_WORLDS = 5_000;

/** One way that an object may be. A fact is decided when it is first asked for, and then stays as it is. */
export class World {
  private depth = 0;

  private constructor(
    readonly facts: Map<string, unknown>,
    private readonly trail: { index: number; count: number }[],
  ) {}

  /** Whether `holds` is true however the facts that it asks for turn out, beside those that are `known`. */
  static always(known: ReadonlyMap<string, unknown>, holds: (world: World) => boolean): boolean {
    const trail: World["trail"] = [];
    for (let tried = 0; tried < MOST_WORLDS; tried++) {
      if (!holds(new World(new Map(known), trail))) return false;
      for (let last = trail.at(-1); last && ++last.index >= last.count; last = trail.at(-1)) trail.pop();
      if (trail.length === 0) return true;
    }
    return false;
  }

  decide<T>(fact: string, options: () => readonly T[]): T {
    if (!this.facts.has(fact)) {
      const all = options();
      const { index } = (this.trail[this.depth++] ??= { index: 0, count: all.length });
      this.facts.set(fact, all[index]);
    }
    return this.facts.get(fact) as T;
  }
}
