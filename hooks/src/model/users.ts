import type { Users } from "./observed.js";

const EXAMPLES = 5;

export function noUsers(): Users {
  return { count: 0, examples: [] };
}

export function addUser(users: Users, name: string): void {
  if (users.count++ < EXAMPLES) users.examples.push(name);
}

export function listUsers({ count, examples }: Users): string {
  const named = examples.slice(0, EXAMPLES);
  return count > named.length ? `${named.join(", ")} and ${count - named.length} more` : named.join(", ");
}
