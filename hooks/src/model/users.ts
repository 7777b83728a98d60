/** How many there are, and the names of the first few. */
export interface Users {
  count: number;
  examples: string[];
}

const EXAMPLES = 5;

export function noUsers(): Users {
  return { count: 0, examples: [] };
}

export function addUser(users: Users, name: string): void {
  if (users.count++ < EXAMPLES) users.examples.push(name);
}

/** Its name alone, without what follows it in parentheses. */
export function firstUser({ examples }: Pick<Users, "examples">): string | undefined {
  return examples[0]?.split(" ")[0];
}

export function listUsers({ count, examples }: Users): string {
  return firstFew(examples, EXAMPLES, count);
}

/** `a, b and 3 more`. */
export function firstFew(names: readonly string[], most: number, count = names.length, separator = ", "): string {
  const named = names.slice(0, most);
  return named.join(separator) + (count > named.length ? ` and ${count - named.length} more` : "");
}
