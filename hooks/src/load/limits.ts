import { getHeapStatistics } from "node:v8";

export const MIB = 1024 * 1024;

/** Each is stated in docs/reference/input.md. */
export const LIMITS = {
  fileBytes: 64 * MIB,
  /** What a file above 16 MiB may take in memory, once parsed. */
  memoryPerByte: 20,
  /** Of one pack or chart archive, with the archives inside it. */
  unpackedBytes: 100 * MIB,
  /** Of all the files behind one flag. */
  totalBytes: 256 * MIB,
  files: 20_000,
  documents: 100_000,
  depth: 200,
  /** Of one YAML document. A key or a value counts as four, for the blanks and punctuation around it. */
  tokens: 1_000_000,
  /** Of one run of JSON, counted before it is parsed. */
  jsonValues: 1_000_000,
  /** What aliases may add to one document, a value counting as 16 bytes more than its text. */
  aliasedBytes: 8 * MIB,
  subchartDepth: 20,
} as const;

export function mebibytes(bytes: number): string {
  return `${bytes / MIB} MiB`;
}

let leastLimit: number | undefined;

/** The least of the heap's, the container's and `ulimit -v`. Past any of them, Node aborts without a word of why. */
export function memoryLimit(): number {
  type Report = { userLimits?: { virtual_memory_kbytes?: { soft: number | "unlimited" } } };
  // Despite its name, that figure is in bytes.
  return (leastLimit ??= Math.min(
    getHeapStatistics().heap_size_limit,
    process.constrainedMemory() || Infinity,
    Number((process.report.getReport() as Report).userLimits?.virtual_memory_kbytes?.soft) || Infinity,
  ));
}
