import { isMap, isSeq, type ParsedNode, type YAMLMap, type YAMLSeq } from "yaml";
import { isObject, own, stringifyJson, type Json } from "../model/json.js";
import { valueAt, type Path } from "../model/path.js";
import { isUnchanged, keyOf, keysInOrder, matchItems, scalarText, type Edit } from "./edit.js";

interface Member {
  key: string;
  /** From the member before, or the bracket, without the comma. */
  gap: string;
  /** The key and its colon. */
  label: string;
  node: ParsedNode | null;
}

/** Writes `{a: b}` and `[a, b]`, and so JSON, keeping the text of whatever has not changed. */
export class FlowWriter {
  constructor(
    private readonly edit: Edit,
    private readonly isJson: boolean,
  ) {}

  /** `margin` is the line break and indentation before this value's line; empty if its parent is on one line. */
  write(node: ParsedNode | null, before: Json | undefined, after: Json, path: Path, margin = ""): string {
    const { text } = this.edit;
    if (node && isUnchanged(node, before, after, this.edit)) return text.slice(node.range[0], node.range[1]);
    const isAlike = (isMap(node) && isObject(after)) || (isSeq(node) && Array.isArray(after));
    const { members, close } = isAlike ? this.membersOf(node) : { members: [], close: "" };
    const spacing = members.at(-1)?.gap.replace(/[^]*\n/, "\n");
    if (spacing === undefined) return this.fresh(after, node, margin);
    const isTight = /":$/.test(members[0]?.label ?? "");
    const parts = this.pairUp(members, before, after, path).map(({ old, key, was, value }, i) => {
      const label = old?.label ?? (typeof key === "string" ? `${this.fresh(key)}:${isTight ? "" : " "}` : "");
      const usual = i === 0 ? (members[0]?.gap ?? "") : spacing || (isTight ? "" : " ");
      const gap = old?.gap.includes("#") ? old.gap : usual.replace(/[^]*\n/, "\n");
      return gap + label + this.write(old?.node ?? null, was, value, [...path, key], gap.includes("\n") ? spacing : "");
    });
    return Array.isArray(after) ? `[${parts.join(",")}${close}]` : `{${parts.join(",")}${close}}`;
  }

  private pairUp(
    members: Member[],
    before: Json | undefined,
    after: Json,
    path: Path,
  ): { old?: Member; key: string | number; was?: Json; value: Json }[] {
    if (Array.isArray(after)) {
      const items = Array.isArray(before) ? before : [];
      return matchItems(items, after).map((at, key) => ({
        old: members[at],
        key,
        was: items[at],
        value: after[key] ?? null,
      }));
    }
    const object = isObject(after) ? after : {};
    const keys = [...new Set(members.map(({ key }) => key))];
    return keysInOrder(keys, object, path, this.edit).flatMap((key) => {
      const [old, value] = [members.findLast((member) => member.key === key), own(object, key)];
      return value === undefined ? [] : [{ old, key, was: valueAt(before, [key]), value }];
    });
  }

  private membersOf(node: YAMLMap.Parsed | YAMLSeq.Parsed): { members: Member[]; close: string } {
    const { text } = this.edit;
    const pairs = isMap(node) ? node.items : node.items.map((value) => ({ key: undefined, value }));
    let end = node.range[0] + 1;
    const gapTo = (start: number): string => text.slice(end, start).replace(/^\s*,/, "");
    const members = pairs.map(({ key, value }): Member => {
      const start = (key ?? value)?.range[0] ?? end;
      const gap = gapTo(start);
      end = (value ?? key)?.range[1] ?? end;
      return { key: key ? keyOf(key) : "", gap, label: text.slice(start, value?.range[0] ?? end), node: value };
    });
    return { members, close: gapTo(node.range[1] - 1) };
  }

  private fresh(value: Json, old?: ParsedNode | null, margin = ""): string {
    if (this.isJson) {
      const unit = margin && /\n([ \t]+)/.exec(this.edit.text)?.[1];
      const indented = (spaces: string): string => margin + (unit ?? "").repeat(spaces.length - 1);
      return stringifyJson(value, unit ? 1 : undefined).replace(/\n */g, indented);
    }
    if (Array.isArray(value)) return `[${value.map((item) => this.fresh(item)).join(", ")}]`;
    if (!isObject(value)) return /[,[\]{}]/.test(String(value)) ? stringifyJson(value) : scalarText(value, old);
    const members = Object.entries(value).map(([key, member]) => `${this.fresh(key)}: ${this.fresh(member ?? null)}`);
    return `{${members.join(", ")}}`;
  }
}
