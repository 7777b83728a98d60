import type { OutgoingHttpHeaders } from "node:http";
import { parseObject, quote, type JsonObject } from "../model/json.js";
import type { Issued } from "./exec-plugin.js";
import { readProviderConfig, saveProviderConfig, type ClusterEntry, type UserSource } from "./kubeconfig-files.js";
import { readBody, Transport, type Connection } from "./transport.js";

/** As in kubectl, a token this near its end is not used. */
const MARGIN_MS = 10_000;

type Connect = (provider: ClusterEntry) => Connection;

/**
 * The ID token of an `oidc` auth provider, refreshed if it has expired. A provider may take each refresh token only once,
 * so they are read from the kubeconfig and saved to it, where kubectl and Helm also look.
 */
export async function oidcToken(user: UserSource, connect: Connect): Promise<Issued> {
  const config = readProviderConfig(user);
  const stored = issued(config["id-token"]);
  if (Date.parse(stored.expirationTimestamp ?? "") > Date.now()) return stored;
  const { "idp-issuer-url": issuer, "client-id": id, "client-secret": secret, "refresh-token": refresh } = config;
  if (!issuer || !id || !refresh)
    throw new Error("the OIDC token has expired, and the kubeconfig has no refresh-token for it: log in again");
  const ask = (url: string, form?: Record<string, string>, headers?: OutgoingHttpHeaders): Promise<JsonObject> => {
    const { "idp-certificate-authority": file, "idp-certificate-authority-data": data } = config;
    const provider = { server: new URL(url).origin, "certificate-authority": file, "certificate-authority-data": data };
    return exchange(connect(provider), new URL(url), form, headers);
  };
  const { token_endpoint: endpoint } = await ask(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`);
  if (typeof endpoint !== "string") throw new Error(`the OIDC provider ${issuer} names no token_endpoint`);
  const grant = { grant_type: "refresh_token", refresh_token: refresh };
  const basic = Buffer.from(`${encodeURIComponent(id)}:${encodeURIComponent(secret ?? "")}`).toString("base64");
  // Providers differ in where they want the client's name, so kubectl tries both places, in this order.
  let answer = await ask(endpoint, grant, { authorization: `Basic ${basic}` });
  if (!answer.id_token)
    answer = await ask(endpoint, { ...grant, client_id: id, ...(secret && { client_secret: secret }) });
  const { id_token: token, refresh_token: next } = answer;
  if (typeof token !== "string")
    throw new Error(`the OIDC provider ${issuer} gave no new token (${quote(answer.error)}): log in again`);
  saveProviderConfig(user, { "id-token": token, "refresh-token": typeof next === "string" ? next : refresh });
  return issued(token);
}

function issued(token = ""): Issued {
  const expiry = parseObject(Buffer.from(token.split(".")[1] ?? "", "base64url").toString())?.exp;
  const end = new Date(typeof expiry === "number" ? expiry * 1_000 - MARGIN_MS : 0);
  return { token, expirationTimestamp: end.toJSON() };
}

async function exchange(
  connection: Connection,
  { pathname, search }: URL,
  form?: Record<string, string>,
  headers?: OutgoingHttpHeaders,
): Promise<JsonObject> {
  const transport = new Transport(connection);
  const body = form && Buffer.from(new URLSearchParams(form).toString());
  const content = body && { "content-type": "application/x-www-form-urlencoded", "content-length": body.length };
  try {
    const response = await transport.open({
      method: body ? "POST" : "GET",
      path: pathname + search,
      headers: { accept: "application/json", ...content, ...headers },
      body,
      patienceMs: 30_000,
    });
    return parseObject(await readBody(response)) ?? { error: `HTTP ${response.statusCode}` };
  } finally {
    transport.close();
  }
}
