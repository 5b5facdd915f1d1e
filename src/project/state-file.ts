// What the text of a state file says.

import { resolve } from 'node:path';
import { parseJson } from '../formats/json.js';
import { parseYaml } from '../formats/yaml.js';
import { statOf } from '../fs/read.js';
import type { SourceFile, StateFile } from '../history/agent.js';
import { brokenInput, problemWith } from '../model/errors.js';
import { BASE_KEY, type Fields, isScalar, scalarText } from '../model/value.js';
import { othersEntries, ownEntries, withStraysInEntry } from '../union/per-agent.js';
import { isSafeName } from './agents.js';
import { candidateFiles } from './patterns.js';
import type { Project } from './project.js';
import { isJson, isMarkdown } from './sources.js';

const BASE_COMMENT = /^\uFEFF?[ \t]*(?:#|<!--|\/\/)[ \t]*_base:[ \t]*["']?([\w-]+)/m;

const BASE_LINE = new RegExp(`${BASE_COMMENT.source}.*`, 'm');

export type StateReader = (source: Pick<SourceFile, 'agent' | 'file'>, text: string) => StateFile;

/** Takes `_base` out of a document, as a key or as a comment. */
export function splitBase(fields: Fields | undefined, text = ''): StateFile {
  const named = fields?.get(BASE_KEY);
  const commented = BASE_COMMENT.exec(text)?.[1];
  if (named === undefined) return { fields, base: commented };
  const rest = new Map(fields);
  rest.delete(BASE_KEY);
  return { fields: rest, base: named !== null && isScalar(named) ? scalarText(named) : commented };
}

export function withoutBaseLine(text: string): string {
  return text.replace(BASE_LINE, '');
}

/** Whether a text is, or began as, a STATE.md of ours. */
function isGeneratedText(text: string): boolean {
  return /^# State\s+^> Generated: do not edit\. |^<!-- hermes-state format \d+, checksum /m.test(text);
}

/** Tells whether a name is an agent's, without listing them all. */
export function agentTest(
  project: Project,
  sources?: ReadonlyMap<string, unknown>,
): (name: string) => boolean {
  const hasFile = (name: string): boolean =>
    sources?.has(name) || candidateFiles(project, name).some((file) => statOf(resolve(project.root, file)));
  return (name) =>
    isSafeName(name) && (statOf(`${project.historyFolder}/${name}`) !== undefined || hasFile(name));
}

/** What a parsed document says as an agent's own state. */
export function stateOf(
  project: Project,
  agent: string,
  parsed: Fields | undefined,
  text: string,
  isAgent = agentTest(project),
): StateFile {
  const { fields: saved, base } = splitBase(parsed, text);
  const isName = (name: string): boolean => name === agent || isAgent(name);
  const fields = saved && base !== undefined ? withStraysInEntry(project.rules, saved, agent, isName) : saved;
  const own = fields && ownEntries(project.rules, fields, agent, isName);
  return {
    fields: own,
    base,
    entries: fields && own !== fields ? othersEntries(project.rules, fields, agent, isName) : undefined,
  };
}

/** The Markdown parser is loaded only where it has work. */
export async function readerFor(
  project: Project,
  files: Iterable<string>,
  isAgent = agentTest(project),
): Promise<StateReader> {
  const markdown = [...files].some(isMarkdown) ? await import('../formats/markdown.js') : undefined;
  return ({ agent, file }, text) => {
    if (isMarkdown(file) && isGeneratedText(text))
      throw brokenInput(
        problemWith(
          file,
          'is a copy of the generated STATE.md',
          'write only your own fields, or put your last version back with "undo"',
        ),
      );
    const parsed =
      markdown && isMarkdown(file)
        ? markdown.parseMarkdownState(file, withoutBaseLine(text))
        : isJson(file)
          ? parseJson(file, text)
          : parseYaml(file, text).fields;
    return stateOf(project, agent, parsed, text, isAgent);
  };
}
