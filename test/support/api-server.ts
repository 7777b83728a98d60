import { Lab, useLab } from "./lab.js";

/** Set by the `api` project in jest.config.js. */
declare const SHARES_SERVER: true | undefined;

class SharedLab extends Lab {
  override restartApiServer(): never {
    throw new Error("The tests in test/api share this server. A test that restarts one belongs in test/e2e/server.");
  }
}

/** Only etcd and the API server: under `test/api` those of the whole run, and elsewhere, or with flags, the file's own. */
export function useApiServer(apiServerArgs?: string[]): Lab {
  if (typeof SHARES_SERVER === "undefined" || apiServerArgs) return useLab({ apiOnly: true, apiServerArgs });
  return Object.assign(new SharedLab(), JSON.parse(process.env.CRDLIFT_SHARED_LAB!));
}

export const isShared = (lab: Lab): boolean => lab instanceof SharedLab;
