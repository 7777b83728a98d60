export interface Location {
  file: string;
  line?: number;
}

/** Bad input or usage: exit 2, with nothing changed. */
export class InputError extends Error {
  constructor(
    readonly reason: string,
    readonly location?: Location,
  ) {
    super(location ? `${formatLocation(location)}: ${reason}` : reason);
    this.name = "InputError";
  }
}

export function formatLocation({ file, line }: Location): string {
  return line === undefined ? file : `${file}:${line}`;
}
