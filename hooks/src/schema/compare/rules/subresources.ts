import { equal } from "../../../model/json.js";
import { breaking, safe, type Change, type CrdRule } from "../change.js";
import { sharedVersions } from "../pairs.js";

const CODE = "subresources-changed";

export const subresources: CrdRule = {
  fields: ["subresources"],
  compare: (crds) =>
    sharedVersions(crds).flatMap(({ before: { name, subresources: was = {} }, after: { subresources: is = {} } }) => {
      const changes: Change[] = [];
      if (was.status && !is.status) changes.push(breaking(CODE, `${name} loses /status`));
      if (!was.status && is.status) {
        changes.push(breaking(CODE, `${name} gains /status, so a status written with the object is silently ignored`));
      }
      if (was.scale && !is.scale) changes.push(breaking(CODE, `${name} loses /scale`));
      else if (!was.scale && is.scale) changes.push(safe(CODE, `${name} gains /scale`));
      else if (!equal(was.scale, is.scale)) {
        const onlyAdds = equal({ ...is.scale, ...was.scale }, is.scale);
        changes.push((onlyAdds ? safe : breaking)(CODE, `the paths of ${name}'s /scale change`));
      }
      return changes;
    }),
};
