import { counted } from "../model/finding.js";
import { masked } from "../model/hidden.js";
import { quote, type Json } from "../model/json.js";
import type { Preview, PreviewSink } from "../model/migration.js";
import type { Report, Table } from "../model/report.js";

const MOST_ROWS = 8;
const MOST_CHARACTERS = 60;

/** The first object that each migration changes, cut short; or all of them, whole. */
export class Previews implements PreviewSink {
  private readonly seen = new Map<string, Map<string, Preview>>();

  constructor(private readonly showsAll: boolean) {}

  wants(crd: string, migration: string): boolean {
    return this.showsAll || !this.seen.has(`${crd} ${migration}`);
  }

  add({ changes, ...about }: Preview): void {
    const preview = { ...about, changes: changes.map(({ path, ...values }) => ({ path, ...masked(values) })) };
    const key = `${preview.crd} ${preview.migration}`;
    this.seen.set(key, (this.seen.get(key) ?? new Map<string, Preview>()).set(preview.object, preview));
  }

  addTo(report: Report): Report {
    const byCrd = [...this.seen.values()].flatMap((objects) => [...objects.values()]);
    const previews = byCrd.sort((a, b) => a.crd.localeCompare(b.crd));
    if (previews.length === 0) return report;
    const tables = [...(report.tables ?? []), ...previews.map((preview) => this.tableOf(preview))];
    return { ...report, tables, extra: { ...report.extra, previews } };
  }

  private tableOf({ crd, migration, object, changes }: Preview): Table {
    const shown = this.showsAll ? changes : changes.slice(0, MOST_ROWS);
    const cell = (value: Json | undefined): string =>
      value === undefined ? "-" : quote(value, this.showsAll ? Infinity : MOST_CHARACTERS);
    const rows = shown.map(({ path, before, after }) => [path, cell(before), cell(after)]);
    if (shown.length < changes.length) rows.push([`and ${counted(changes.length - shown.length, "more change")}`]);
    const hint = this.showsAll ? "" : " (--show-all for every object)";
    return { title: `${crd}: ${migration} on ${object}${hint}`, headings: ["PATH", "BEFORE", "AFTER"], rows };
  }
}
