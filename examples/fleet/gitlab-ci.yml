# Plans a merge request over every cluster, and keeps one note on it up to date.
# Set two CI/CD variables: KUBECONFIG, of type file, and NOTES_TOKEN, a project access token with the scope api.
crdlift-plan:
  image:
    # Built from crdlift's Dockerfile.
    name: registry.example.com/crdlift:0.1.0
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - |
      verdict=0
      crdlift plan --read-only --all-contexts --output markdown \
        --crds charts/gpu --release gpu --namespace gpu --values 'values/{context}.yaml' >/tmp/plan.md || verdict=$?
      cat /tmp/plan.md
      node --input-type=module - <<'SCRIPT'
      import { readFileSync } from "node:fs";
      const { CI_API_V4_URL, CI_PROJECT_ID, CI_MERGE_REQUEST_IID, NOTES_TOKEN } = process.env;
      const mark = "<!-- crdlift -->";
      const call = async (method, path, body) => {
        const headers = { "private-token": NOTES_TOKEN, "content-type": "application/json" };
        const answer = await fetch(CI_API_V4_URL + path, { method, headers, body: JSON.stringify(body) });
        if (!answer.ok) throw new Error(`${method} ${path}: HTTP ${answer.status}`);
        return answer.json();
      };
      const notes = `/projects/${CI_PROJECT_ID}/merge_requests/${CI_MERGE_REQUEST_IID}/notes`;
      const { id: me } = await call("GET", "/user");
      const first = await call("GET", `${notes}?sort=asc&per_page=100`);
      const own = first.find(({ author, body }) => author.id === me && body.startsWith(mark));
      const body = `${mark}\n${readFileSync("/tmp/plan.md", "utf8")}`;
      await (own ? call("PUT", `${notes}/${own.id}`, { body }) : call("POST", notes, { body }));
      SCRIPT
      exit "$verdict"
