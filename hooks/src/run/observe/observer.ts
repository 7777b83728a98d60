import { ignoring, StoppedError } from "../../cluster/errors.js";
import type { Course } from "../../model/course.js";
import { usesWebhook } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import { digest } from "../../model/json.js";
import type { HelmRevision, Observed, ObservedCrd } from "../../model/observed.js";
import { usableRecord } from "../../model/record.js";
import type { Release, ShippedCrd } from "../../model/release.js";
import { courseOf, droppedVersions } from "../../plan/course.js";
import { replacedIn } from "../../plan/replaced.js";
import { wasOverwritten } from "../../plan/rules/competing-writer.js";
import type { IsReplaced } from "../../plan/survey.js";
import { crdBefore } from "../backup/take.js";
import type { RunContext } from "../context.js";
import { mapFew } from "../pool.js";
import { namesIn } from "./crds.js";
import { observeDeparted } from "./departed.js";
import { helmRevisions } from "./helm.js";
import { surveyObjects } from "./objects.js";
import { observeResources, type Lookup } from "./resources.js";

const CANNOT_LIST: Finding = {
  code: "forbidden",
  severity: "warning",
  message: "CRDs can't be listed, so none that has left the release is pruned",
};

/** Looks at the cluster, as often as a run needs. It reads objects again only when they may have changed. */
export class Observer {
  private readonly surveys = new Map<string, Omit<ObservedCrd, "course">>();
  private readonly finished = new Map<string | undefined, string>();
  private revisions?: { mentions: string; found: HelmRevision[] | undefined };

  constructor(
    private readonly context: RunContext,
    private readonly lookup: Lookup,
    private readonly release: Release,
  ) {}

  forgetObjects(): void {
    this.surveys.clear();
  }

  /** As of the last refresh of the CRDs. */
  async observe(spent: ReadonlySet<string>): Promise<Observed> {
    const { context, lookup, release } = this;
    const { self } = lookup.owners;
    const found = await mapFew(release.crds, (shipped) => this.courseFor(shipped));
    const courses = found.filter((course) => course !== undefined);
    const absent = release.crds.filter((_, i) => found[i] === undefined);
    const [departed, resources, neighbours] = await Promise.all([
      observeDeparted(
        lookup,
        release.crds.map(({ crd }) => crd.metadata.name),
      ),
      observeResources(lookup, release),
      namesIn(
        context.cluster,
        absent.map(({ crd }) => crd.spec.group),
      ),
    ]);
    const revisions = await this.helmRevisions([
      ...courses.filter((course) => this.needsRevisions(course)).map(({ live }) => `${live.spec.group}/`),
      ...departed.flatMap(({ metadata, live }) => [metadata.name, ...(live ? [`${live.spec.group}/`] : [])]),
      ...resources.departed.map(({ reference }) => reference.name),
    ]);
    const present: ObservedCrd[] = [];
    for (const course of courses) {
      const isReplaced = (): IsReplaced => replacedIn(course, { self, resources, revisions }, context.settings, spent);
      present.push({ course, ...(await this.survey(course, isReplaced)) });
    }
    const findings = lookup.crds.listed === undefined && self.release !== undefined ? [CANNOT_LIST] : [];
    return { now: context.cluster.now(), self, absent, present, departed, resources, revisions, neighbours, findings };
  }

  private async courseFor(shipped: ShippedCrd): Promise<Course | undefined> {
    const { context, lookup, release } = this;
    const live = await lookup.crds.get(shipped.crd.metadata.name);
    if (live === undefined) return undefined;
    const record = usableRecord(live.metadata);
    const others = await lookup.owners.others(record);
    const needsRescue = record?.stage !== "final" && wasOverwritten(shipped.crd, live, record);
    const earlier = needsRescue ? await crdBefore(context, live).catch(ignoring(403)) : undefined;
    const { rollback } = context.settings;
    return courseOf({
      release,
      self: lookup.owners.self,
      rollback,
      shipped,
      live,
      others,
      earlier,
      finished: this.finished,
    });
  }

  private needsRevisions(course: Course): boolean {
    const judgesTemplates = this.context.settings.phase === "pre" && course.view?.needs === "bodies";
    return course.standing.kind === "ahead" && (judgesTemplates || droppedVersions(course).length > 0);
  }

  private async helmRevisions(wanted: string[]): Promise<HelmRevision[] | undefined> {
    const secrets = this.lookup.owners.helmSecrets;
    if (wanted.length === 0 || secrets === undefined) return secrets && [];
    const mentions = [...new Set(wanted)].sort();
    if (this.revisions?.mentions !== mentions.join()) {
      const found = await helmRevisions(this.context.cluster, secrets, mentions).catch(ignoring(403));
      this.revisions = { mentions: mentions.join(), found };
    }
    return this.revisions.found;
  }

  private async survey(course: Course, isReplaced: () => IsReplaced): Promise<Omit<ObservedCrd, "course">> {
    const { view, live, standing } = course;
    if (view === undefined || view.needs === "nothing") return {};
    const { version, old, migrator, needs } = view;
    const schemas = needs === "bodies" && [old, migrator?.bridge];
    const key = digest([live.metadata.uid, standing.kind, schemas, usesWebhook(live.spec) && version]);
    const result =
      this.surveys.get(key) ?? (await surveyObjects(this.context, course, { ...view, needs }, isReplaced()));
    if (result.survey) this.surveys.set(key, result);
    // Once the bridge is in place, what is left can wait for the next run. Before that, nothing has been checked.
    if (result.outOfTime && (!course.resumed || this.context.settings.phase === "pre")) {
      throw new StoppedError(`the time-out came while checking the objects of ${course.name}`);
    }
    return result;
  }
}
