import { Optional } from "@marcbachmann/cel-js";
import { own } from "../../../model/json.js";
import { isDns1035Label, isLabelValue, isQualifiedName } from "../extensions.js";
import { FORMATS, type Format } from "../formats.js";
import { asOpaque, asString, Opaque, type Library } from "./values.js";

/** A prefix may end in a dash, as a `generateName` does. */
const prefixOf =
  (format: Format): Format =>
  (text) =>
    format(text.replace(/.-$/, "a"));

const NAMED: Record<string, Format> = {
  dns1123Label: FORMATS.k8sshortname,
  dns1123Subdomain: FORMATS.k8slongname,
  dns1035Label: isDns1035Label,
  dns1123LabelPrefix: prefixOf(FORMATS.k8sshortname),
  dns1123SubdomainPrefix: prefixOf(FORMATS.k8slongname),
  dns1035LabelPrefix: prefixOf(isDns1035Label),
  qualifiedName: isQualifiedName,
  labelValue: isLabelValue,
  uri: FORMATS.uri,
  uuid: FORMATS.uuid,
  byte: FORMATS.byte,
  date: FORMATS.date,
  datetime: FORMATS.datetime,
};

function named(name: string): Opaque | undefined {
  const format = own(NAMED, name);
  return format && new Opaque("format", name, format);
}

export const NAMED_FORMATS: Library = {
  ...Object.fromEntries(Object.keys(NAMED).map((name) => [`format.${name}`, () => named(name)])),
  "format.named": (name) => Optional.of(named(asString(name))),
  validate(format, text) {
    const isValid = asOpaque<Format>(format, "format")(asString(text));
    return isValid ? Optional.none() : Optional.of([`is not a valid ${(format as Opaque).text}`]);
  },
};
