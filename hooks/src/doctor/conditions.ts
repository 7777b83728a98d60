import type { Severity } from "../model/finding.js";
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
const BAD_IF_FALSE = /^(Ready|Available|Healthy|Reconciled|Synced|Succeeded|Installed|Deployed|Accepted|Programmed)$/;
const BAD_STATE = /^(not[-_ ]?ready|fail|error|degraded|unhealthy)/i;
/** Not ready, because someone wanted that. */
const AT_REST = /^(Completed?|Succeeded|Finished)$|Suspend|Pause|Disabled|Stopped|Hibernat|ScaledDown|ScaledToZero/;
const UNDER_WAY = /Progress|Pending|Reconciling|Creating|Updating|Installing|Initiali[sz]ing|Provisioning|Starting/i;

/** What an object's operator says is wrong with it. A status is the operator's own, so it may have any shape. */
export function complaintOf({ status }: KubeObject, now: number): Complaint | undefined {
  if (!isObject(status)) return undefined;
  const complaints = [
    ...conditionsIn(status.conditions).flatMap((condition) => conditionComplaints(condition, now)),
    ...stateComplaints(status),
  ];
  const errors = complaints.filter(({ severity }) => severity === "error");
  const worst = (errors.length > 0 ? errors : complaints).slice(0, 3);
  return worst[0] && { severity: worst[0].severity, text: `has ${worst.map(({ text }) => text).join("; and ")}` };
}

function conditionComplaints(condition: Condition, now: number): Complaint[] {
  const { type, status, reason = "", message, lastTransitionTime } = condition;
  const isBad = BAD_IF_TRUE.test(type) ? status === "True" : BAD_IF_FALSE.test(type) && status !== "True";
  if (!isBad || AT_REST.test(reason)) return [];
  const isUnderWay = status === "Unknown" || (UNDER_WAY.test(reason) && !/Fail|Error|Exceeded/.test(reason));
  const severity = isUnderWay && !isOverdue(lastTransitionTime, now) ? "warning" : "error";
  return [{ severity, text: withReason(`${type}=${status}`, reason, message) }];
}

/** Older operators report in one word. */
function stateComplaints(status: JsonObject): Complaint[] {
  const key = ["state", "phase"].find((name) => BAD_STATE.test(textOf(status[name])));
  if (key === undefined) return [];
  return [{ severity: "error", text: withReason(`the ${key} ${textOf(status[key])}`, status.reason, status.message) }];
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
