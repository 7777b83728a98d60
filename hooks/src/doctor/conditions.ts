import type { Severity } from "../model/finding.js";
import { hideIn } from "../model/hidden.js";
import { isObject, type Json, type JsonObject } from "../model/json.js";
import type { Condition, KubeObject } from "../model/kube.js";
import { isOverdue } from "../workloads/pod-trouble.js";
import { excerpt } from "./evidence.js";

export interface Complaint {
  severity: Severity;
  text: string;
}

/** No convention says which way up a condition is, but its name mostly does. */
const BAD_IF_TRUE = /(Degraded|Failed|Failing|Failure|Errors?|Stalled|NotReady|Unhealthy|Unavailable|Missing|Invalid)$/;
const BAD_IF_FALSE =
  /^(Ready|Available|Healthy|Reconciled|Synced|Succeeded|Installed|Deployed|Accepted|Programmed|Serving)$/;
const BAD_STATE = /^(not[-_ ]?ready|fail|error|degraded|unhealthy)/i;
const GOOD_IF_FALSE =
  /(Paused|Suspended|Disabled|Deprecated|Pressure|Evicted|Preempted|Requeued|Expired|Drifted|Conflict(ed)?|Limited|Allowed|Fallback|Terminating|Deleting|Upgrading|Required|Needed|Complete|Finished|Active)$/;
const WAITS = /(Pending|Waiting|Blocked)$/i;
const FAILURE = /Fail|Error|Exceeded|Retrying|Blocked/;
/** Ready, with nothing to work on: NoGPUNodes, NFDLabelsMissing. */
const LACKS = /^No[A-Z]|Missing|NotFound/;
const ALL_IS_WELL =
  /^(AsExpected|No(Error|Fail|Issue|Problem|Conflict|Change|Update|Upgrade|Diff|Drift|Op|Action)\w*)$/;
const WORDS = ["conditions", "state", "phase", "reason", "message"];
/** Not ready, because someone wanted that. */
const AT_REST = /^(Completed?|Succeeded|Finished)$|Suspend|Pause|Disabled|Stopped|Hibernat|ScaledDown|ScaledToZero/;
const UNDER_WAY = /Progress|Pending|Reconciling|Creating|Updating|Installing|Initiali[sz]ing|Provisioning|Starting/i;

/** What an object's operator says is wrong with it. A status is the operator's own, so it may have any shape. */
export function complaintOf(object: KubeObject, now: number): Complaint | undefined {
  const { status } = object;
  if (!isObject(status)) return undefined;
  const complaints = [
    ...conditionsIn(status.conditions).flatMap((condition) => conditionComplaints(object, condition, now)),
    ...stateComplaints(object, status, now),
  ];
  const errors = complaints.filter(({ severity }) => severity === "error");
  const worst = (errors.length > 0 ? errors : complaints).slice(0, 3);
  return worst[0] && { severity: worst[0].severity, text: `has ${worst.map(({ text }) => text).join("; and ")}` };
}

/** An operator's reasons and messages are shown, but not the object's other strings where they quote them. */
function ownWords(object: KubeObject, said: Json | undefined): string {
  const withoutWords = (value: Json | undefined): Json | undefined =>
    isObject(value)
      ? Object.entries(value).flatMap(([key, member]) => (WORDS.includes(key) ? [] : [withoutWords(member) ?? null]))
      : value;
  return hideIn(textOf(said), { ...object, status: withoutWords(object.status) });
}

function conditionComplaints(object: KubeObject, condition: Condition, now: number): Complaint[] {
  const { type, status, reason, message } = condition;
  const severity = AT_REST.test(reason ?? "") ? undefined : severityOf(condition, now);
  if (!severity) return [];
  const said = (text: Json | undefined): string => ownWords(object, text);
  return [
    {
      severity,
      text: withReason(
        `${said(type)}=${status === "True" || status === "False" ? status : said(status)}`,
        said(reason),
        said(message),
      ),
    },
  ];
}

function severityOf({ type, status, reason = "", lastTransitionTime }: Condition, now: number): Severity | undefined {
  const isLate = isOverdue(lastTransitionTime, now);
  const isFailure = FAILURE.test(reason) && !ALL_IS_WELL.test(reason);
  if (BAD_IF_TRUE.test(type) ? status === "True" : BAD_IF_FALSE.test(type) && status !== "True") {
    const isUnderWay = status === "Unknown" || (UNDER_WAY.test(reason) && !isFailure);
    return isUnderWay && !isLate ? "warning" : "error";
  }
  // No name tells for the rest, but their reasons and their age may.
  if (BAD_IF_TRUE.test(type) || ALL_IS_WELL.test(reason)) return undefined;
  if (UNDER_WAY.test(type) && isFailure) return "error";
  if (status === "True") {
    const isHollow = BAD_IF_FALSE.test(type) && (isFailure || LACKS.test(reason));
    return isHollow || (isLate && WAITS.test(type)) ? "warning" : undefined;
  }
  if (!type || GOOD_IF_FALSE.test(type) || UNDER_WAY.test(type) || WAITS.test(type)) return undefined;
  return isFailure ? "error" : isLate || !lastTransitionTime ? "warning" : undefined;
}

/** Older operators report in one word, for the whole or for each of its parts. */
function stateComplaints(object: KubeObject, status: JsonObject, now: number): Complaint[] {
  const isOld = isOverdue(object.metadata?.creationTimestamp, now);
  const parts = Object.entries(status).flatMap(([name, part]) => (isObject(part) ? [[`${name}.`, part] as const] : []));
  return [["", status] as const, ...parts].flatMap(([prefix, part]) => {
    const key = ["state", "phase"].find((name) => textOf(part[name])) ?? "";
    const word = textOf(part[key]);
    const isWaiting = isOld && (WAITS.test(word) || UNDER_WAY.test(word));
    if (!BAD_STATE.test(word) && !isWaiting) return [];
    const [reason, message] = [part.reason, part.message].map((said) => ownWords(object, said));
    const text = withReason(`the ${prefix}${key} ${ownWords(object, word)}`, reason, message);
    // A part may be the record of an earlier run.
    return [{ severity: isWaiting || prefix ? "warning" : "error", text }];
  });
}

export function conditionsIn(list: Json | undefined): Condition[] {
  return (Array.isArray(list) ? list : []).filter(isObject).map((item) => ({
    type: textOf(item.type),
    status: textOf(item.status),
    reason: textOf(item.reason),
    message: textOf(item.message),
    lastTransitionTime: textOf(item.lastTransitionTime),
  }));
}

/** `Ready=False (Reason): message`. */
export function withReason(state: string, reason: Json | undefined, message: Json | undefined): string {
  const why = textOf(reason) ? ` (${excerpt(textOf(reason))})` : "";
  const details = textOf(message) ? `: ${excerpt(textOf(message), 500)}` : "";
  return state + why + details;
}

export function textOf(value: Json | undefined): string {
  return typeof value === "string" ? value : "";
}
