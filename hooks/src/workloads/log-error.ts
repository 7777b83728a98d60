import { stripVTControlCharacters } from "node:util";

/** Stack frames, and a program's usage text. */
const DETAIL = /^(\s+\S|goroutine \d|created by |Traceback |Usage|[\w./*()[\]-]+\(.*\)$)/;
const ROUTINE =
  /^[IW]\d{4} |(?:level|severity)"?[=:] ?"?(?:info|debug|warn)|^(?:\S+\s+){0,3}\W?(?:INFO|DEBUG|WARN(?:ING)?)\b/i;
const CLEAN_UP = /^\W*(stopp|unload|unmount|clean|shut|exit|remov|terminat|done\b|caught signal)/i;
const FATAL = /^(panic|fatal error):|^F\d{4} |\b(FATAL|CRITICAL)\b|level"?[=:] ?"?(fatal|panic)/;
const ERROR =
  /^E\d{4} |(error|exception)\b|\b(fatal|fail(ed|ure)|unable to|could ?n[o']t|can ?not|can't|denied|forbidden|refused|invalid|not (found|defined|supported)|no such|unknown (flag|option)|timed out)\b/i;

/** Errors further from the end than this were survived. */
const LAST_LINES = 40;
/** Errors this close together are one failure, of which the first is mostly the cause. */
const GAP_LINES = 3;
const LONGEST = 300;

/** What a log says went wrong. Its last line is often only clean-up, or the end of a stack trace. */
export function errorIn(log: string | undefined): string | undefined {
  const all = stripVTControlCharacters(log ?? "").split(/\r?\n/);
  const said = all.map((line) => withoutStacks(line.slice(0, 100_000)).slice(0, 2_000)).filter((line) => line.trim());
  const lines = said.filter((line) => !DETAIL.test(line)).slice(-LAST_LINES);
  const errors = lines.flatMap((line, i) => (ERROR.test(line) && !ROUTINE.test(line) ? [i] : []));
  const fatal = lines.find((line) => FATAL.test(line));
  if (fatal !== undefined) return shortened(fatal);
  if (errors.length === 0) return shortened(lines.findLast((line) => !CLEAN_UP.test(line)) ?? said.at(-1));
  const start = errors.findLastIndex((at, i) => at - (errors[i - 1] ?? -Infinity) > GAP_LINES);
  const failure = [...new Set(errors.slice(start).map((at) => shortened(lines[at])))];
  return (failure.length > 2 ? [failure[0], failure.at(-1)] : failure).join(" … ");
}

/** zap repeats an error with its stack frames as `errorVerbose`. A line may be cut short in the middle of either. */
function withoutStacks(line: string): string {
  return line.replace(/,? ?"(?:errorVerbose|stacktrace)": ?"(?:[^"\\]|\\.)*"?/g, "");
}

/** A structured line has its error at the end. */
function shortened(line: string | undefined): string | undefined {
  const text = line?.trim();
  return text && text.length > LONGEST ? `${text.slice(0, LONGEST / 3)} … ${text.slice((-2 * LONGEST) / 3)}` : text;
}
