export type Gate = <T>(work: () => Promise<T>) => Promise<T>;

/** Lets this many pieces of work run at once, and the others wait their turn. */
export function gate(width: number): Gate {
  const waiting: (() => void)[] = [];
  let free = width;
  return async (work) => {
    if (free > 0) free--;
    else await new Promise<void>((admit) => waiting.push(admit));
    try {
      return await work();
    } finally {
      const next = waiting.shift();
      if (next) next();
      else free++;
    }
  };
}
