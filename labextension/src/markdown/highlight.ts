/** Code as escaped HTML, coloured if we know its language. */

import hljs from "highlight.js/lib/core";
import bash from "highlight.js/lib/languages/bash";
import diff from "highlight.js/lib/languages/diff";
import ini from "highlight.js/lib/languages/ini";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import julia from "highlight.js/lib/languages/julia";
import plaintext from "highlight.js/lib/languages/plaintext";
import python from "highlight.js/lib/languages/python";
import r from "highlight.js/lib/languages/r";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";

const LANGUAGES = { bash, diff, ini, javascript, json, julia, plaintext, python, r, sql, typescript, xml, yaml };
const LONGEST = 20_000; // more would hold up the page

for (const [name, language] of Object.entries(LANGUAGES)) hljs.registerLanguage(name, language);
hljs.registerAliases(["shell", "console"], { languageName: "bash" });

export function highlight(code: string, language: string): string {
  const isKnown = code.length <= LONGEST && hljs.getLanguage(language);
  return hljs.highlight(code, { language: isKnown ? language : "plaintext", ignoreIllegals: true }).value;
}
