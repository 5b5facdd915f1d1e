import { CST, Lexer } from 'yaml';
import type { Session } from '../coordination/session.js';
import { cutValues, doubtsInMarkdown } from '../formats/doubts.js';
import { splitFrontMatter } from '../formats/front-matter.js';
import { parseJson } from '../formats/json.js';
import { parseYaml } from '../formats/yaml.js';
import { micros, now } from '../fs/clock.js';
import { statOf, textDigest } from '../fs/read.js';
import { commitsOf } from '../git/file-log.js';
import { sealOf } from '../merge/seal.js';
import { setField } from '../model/edit.js';
import { badInput, describeProblem, type Problem } from '../model/errors.js';
import { formatPath, parsePath } from '../model/path.js';
import { some } from '../model/text.js';
import { valueAt } from '../model/tree.js';
import {
  childrenOf,
  countFields,
  type Fields,
  identity,
  kindOf,
  type Path,
  same,
  type Value,
} from '../model/value.js';
import { labelOf, type Project, resolvePath } from '../project/project.js';
import { isJson, readSource } from '../project/sources.js';
import { splitBase } from '../project/state-file.js';
import { noteImported } from '../project/stray-edits.js';
import { doneKeys } from '../union/claim-keys.js';
import type { Rules } from '../union/rules.js';
import type { EditContext } from '../write/context.js';
import { writeFields } from '../write/fields.js';
import { actionsOn } from '../write/operations.js';
import type { WriteResult } from '../write/turn.js';

export interface ImportResult extends WriteResult {
  imported: number;
  /** Fields that the agent already had with another value, and keeps. */
  kept: string[];
}

function commentsOf(yaml: string): string[] {
  const tokens = [...new Lexer().lex(yaml)];
  return tokens
    .filter(
      (token, i) =>
        token.startsWith('#') && !splitBase(undefined, token).base && tokens[i - 1] !== CST.SCALAR,
    )
    .map((token) => token.trimEnd());
}

/** Whether a STATE.md is YAML under another name: it has YAML's structure, and no mark of Markdown. */
function holdsYaml(file: string, text: string): boolean {
  const flat = !/^[ \t]+\S|^- |: ["'[{|>]/m.test(text);
  if (/^#{2,6} |^(- )?\*\*|^\||^(```|>)/m.test(text) || (flat && text.includes('#'))) return false;
  try {
    const keys = [...(parseYaml(file, text).fields?.keys() ?? [' '])];
    return !keys.some((key) => /\s|^\p{Lu}/u.test(key));
  } catch (error) {
    // Nothing but keys and what stands under them is YAML with a fault, which must not pass for prose.
    const lines = text.split('\n').filter((line) => /^[^\s#]/.test(line));
    if (/^[a-z_]/.test(lines[0] ?? '') && lines.every((line) => /^([a-z_][\w.-]*:(\s|$)|- )/.test(line)))
      throw error;
    return false;
  }
}

async function readState(
  file: string,
  text: string,
): Promise<{ fields: Fields | undefined; comments: string[]; doubts: Problem[] }> {
  if (isJson(file)) return { fields: parseJson(file, text), comments: [], doubts: [] };
  if (/\.ya?ml$/i.test(file) || holdsYaml(file, text))
    return {
      fields: parseYaml(file, text).fields,
      comments: commentsOf(text),
      doubts: cutValues(file, text),
    };
  const { parseMarkdownState } = await import('../formats/markdown.js');
  return {
    fields: parseMarkdownState(file, text),
    comments: commentsOf(splitFrontMatter(text).yaml),
    doubts: doubtsInMarkdown(file, text),
  };
}

function select(file: string, fields: Fields, only: string[]): Fields {
  const chosen: Fields = new Map();
  for (const path of only.map(parsePath)) {
    const value = valueAt(fields, path);
    if (value === undefined) {
      const known =
        path.map((_, i) => path.slice(0, i)).findLast((parent) => valueAt(fields, parent) instanceof Map) ??
        [];
      const names = childrenOf(valueAt(fields, known) as Value).map(([step]) => formatPath([...known, step]));
      throw badInput(`${file} has no field ${formatPath(path)}`, `it has ${names.join(', ')}`);
    }
    setField(chosen, path, value);
  }
  return chosen;
}

/** Adds what the agent lacks, and leaves what it has. */
function addMissing(
  rules: Rules,
  root: Fields,
  value: Value,
  path: Path,
  tally: { added: Path[]; extended: Path[]; count: number; kept: string[] },
): void {
  const old = valueAt(root, path);
  const kind = kindOf(value);
  if (old === undefined) {
    setField(root, path, value);
    tally.added.push(path);
    tally.count += countFields(value);
  } else if (kind !== 'scalar' && kind !== 'list' && kind === kindOf(old)) {
    for (const [step, child] of childrenOf(value, kind))
      addMissing(rules, root, child, [...path, step], tally);
  } else if (Array.isArray(old) && Array.isArray(value) && rules.governing(path).rule === 'union') {
    const present = new Set(old.map(identity));
    const items = value.filter((item) => !present.has(identity(item)));
    setField(root, path, [...old, ...items]);
    tally.extended.push(path);
    tally.count += items.length;
  } else if (!same(old, value)) tally.kept.push(formatPath(path));
}

/** Whoever deletes the old file after a part of it was imported would have this work run again. */
async function keysLeftBehind(
  context: EditContext,
  file: string,
  all: Fields,
  chosen: Fields,
): Promise<string[]> {
  const { merged } = (await context.scan()).recorder;
  const known = new Set([...doneKeys(chosen), ...doneKeys(merged.whole.root.value)]);
  const left = doneKeys(all).filter((key) => !known.has(key));
  return left.length
    ? [
        `${file} lists keys as done that no agent has yet: ${some(left, 3)}. Import its idempotency_keys too, or their work can run again`,
      ]
    : [];
}

/** In a fresh clone the mtime says nothing, but the commit does. */
function writtenAt({ repository }: Project, path: string, text: string): number {
  const last = commitsOf(repository, { path }).at(-1);
  const committed = last?.hash === textDigest(text) ? last.time : now();
  return Math.min(micros(statOf(path)?.mtimeMs ?? 0), committed, now());
}

/** The values keep the time of the file they came from, so an old STATE.md rolls nobody back. */
export async function importState(
  session: Session,
  path: string,
  agent: string | undefined,
  only: string[],
): Promise<ImportResult> {
  const { project } = session;
  const real = resolvePath(project, path);
  const file = labelOf(project, real);
  const text = readSource(project, { agent: '', path: real, file });
  if (text === undefined) throw badInput(`there is no file ${file}`);
  if (sealOf(Buffer.from(text))) {
    throw badInput(
      `${file} was generated by hermes-state`,
      'a hand-written file that stood there is now under .hermes/rescued/',
    );
  }
  const { fields: document, comments, doubts } = await readState(file, text);
  const { fields } = splitBase(document);
  if (!fields?.size) throw badInput(`${file} holds nothing to import`);
  const chosen = only.length ? select(file, fields, only) : fields;
  const dated = writtenAt(project, real, text);
  let tally = { added: [] as Path[], extended: [] as Path[], count: 0, kept: [] as string[] };
  const result = await writeFields(
    session,
    agent,
    {
      edit: async (own, context) => {
        if (only.length) context.warnings.push(...(await keysLeftBehind(context, file, fields, chosen)));
        tally = { added: [], extended: [], count: 0, kept: [] };
        addMissing(project.rules, own, chosen, [], tally);
        return {
          actions: [...actionsOn('send', tally.added), ...actionsOn('update', tally.extended)],
          dated,
          comments: only.length ? [] : comments,
        };
      },
    },
    // The file may stand where STATE.md goes, and other agents may still have to import from it.
    { merge: false },
  );
  if (real === project.mergedFile) noteImported(project, text);
  return {
    ...result,
    warnings: [...doubts.map(describeProblem), ...result.warnings],
    imported: tally.count,
    kept: tally.kept,
  };
}
