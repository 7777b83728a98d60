// Runs `crdlift plan`, puts its report in the pull request's one comment, and exits as the plan did.
import { spawnSync } from "node:child_process";
import console from "node:console";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";

// The plan runs Helm and credential plugins, which have no need of the token.
const { INPUT_TOKEN: token, ...env } = process.env;
const mark = `<!-- crdlift ${encodeURIComponent(env.INPUT_NAME ?? "plan").slice(0, 200)} -->`;
const PAGE = 100;

async function github(method, path, body) {
  const response = await globalThis.fetch(`${env.GITHUB_API_URL}/repos/${env.GITHUB_REPOSITORY}/issues/${path}`, {
    method,
    headers: { authorization: `Bearer ${token}`, accept: "application/vnd.github+json" },
    body: JSON.stringify(body),
  });
  if (response.ok) return response.json();
  throw new Error(`GitHub answers ${method} ${path} with HTTP ${response.status}. Has the job pull-requests: write?`);
}

/** Anybody can paste the mark into a comment, but not as a bot, nor as the one whose token this is. */
async function ownComment(number) {
  const headers = { authorization: `Bearer ${token}` };
  const { login } = await (await globalThis.fetch(`${env.GITHUB_API_URL}/user`, { headers })).json();
  const isOwn = ({ user, body }) => (login ? user.login === login : user.type === "Bot") && body.startsWith(mark);
  for (let page = 1; ; page++) {
    const comments = await github("GET", `${number}/comments?per_page=${PAGE}&page=${page}`);
    if (comments.some(isOwn) || comments.length < PAGE) return comments.find(isOwn);
  }
}

const args = env.INPUT_ARGS.split("\n").flatMap((line) => line.trim() || []);
const program = join(import.meta.dirname, "../../../dist/crdlift.js");
const plan = spawnSync(process.execPath, [program, "plan", "--read-only", ...args, "--output=markdown"], {
  env,
  encoding: "utf8",
  stdio: ["ignore", "pipe", "inherit"],
});
process.exitCode = plan.status ?? 3;
// An earlier comment that says "Passed" must not outlive a plan that couldn't run.
const report = plan.stdout || "**The plan could not run.** The job's log says why.\n";
if (env.GITHUB_STEP_SUMMARY) appendFileSync(env.GITHUB_STEP_SUMMARY, report);
console.log(report.split("\n", 1)[0]);

const number = JSON.parse(readFileSync(env.GITHUB_EVENT_PATH, "utf8")).pull_request?.number;
try {
  const own = number && (await ownComment(number));
  const comment = { body: `${mark}\n${report}` };
  if (own) await github("PATCH", `comments/${own.id}`, comment);
  else if (number) await github("POST", `${number}/comments`, comment);
} catch (error) {
  console.error(error.message);
  process.exitCode ||= 3;
}
