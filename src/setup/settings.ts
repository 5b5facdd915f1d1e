// Changes to a harness's settings. What `init` once wrote is brought up to date, and what a user wrote stays.

import { parseJson } from '../formats/json.js';
import { spliceJson } from '../formats/json-splice.js';
import { refuseKind, setField } from '../model/edit.js';
import { badInput, quietly } from '../model/errors.js';
import { fromPlain, type Plain, toJson } from '../model/plain.js';
import { hasItem, valueAt } from '../model/tree.js';
import { clone, type Fields, type Path, same, type Value } from '../model/value.js';
import { ALLOWED_TOOLS } from './allowed.js';
import { type Launcher, OUR_START, REDIS, SERVER } from './launcher.js';

/** Gives a file's new text. It gets '' for a file that is not there, and may leave a note for the user. */
export type FileEdit = (file: string, text: string, notes: string[]) => string;

type Change = (settings: Fields, tell: (note: string) => void) => void;

export function json(...changes: Change[]): FileEdit {
  return (file, text, notes) => {
    const old = parseJson(file, text);
    const next = clone(old ?? new Map());
    for (const change of changes) change(next, (note) => notes.push(`${file} ${note}`));
    return spliceJson(text, old, next);
  };
}

function listAt(settings: Fields, path: Path): Value[] {
  const list = valueAt(settings, path) ?? [];
  if (!Array.isArray(list)) refuseKind(path, list, 'a list');
  return list;
}

export function byDefault(path: Path, value: Plain): Change {
  return (settings) => {
    if (valueAt(settings, path) === undefined) setField(settings, path, fromPlain(value));
  };
}

/** For a setting of the user's that switches off what `init` sets up. */
export function obstacle(path: Path, isInTheWay: (value: Value) => boolean, effect: string): Change {
  return (settings, tell) => {
    const value = valueAt(settings, path);
    if (value !== undefined && isInTheWay(value))
      tell(`has ${path.join('.')}, so ${effect} until you change that.`);
  };
}

export function listing(path: Path, items: string[]): Change {
  return (settings) => {
    const list = listAt(settings, path);
    setField(settings, path, [...list, ...items.filter((item) => !hasItem(list, item))]);
  };
}

function isOurLine(line: string, subcommand: RegExp): boolean {
  return OUR_START.test(line) && subcommand.test(line.replace(OUR_START, ''));
}

function isOurServer(words: Value[]): boolean {
  return isOurLine(words.flat().join(' '), /^mcp( --root \$\{\S+\})?$/);
}

/** `start` are the keys that say how the server is started. */
export function server(parent: string, start: Record<string, Plain>, more: Record<string, Plain>): Change {
  return (settings, tell) => {
    const old = Object.keys(start).flatMap((key) => valueAt(settings, [parent, SERVER, key]) ?? []);
    if (old.length === 0 || isOurServer(old))
      for (const [key, value] of Object.entries(start))
        setField(settings, [parent, SERVER, key], fromPlain(value));
    for (const [key, value] of Object.entries(more)) byDefault([parent, SERVER, key], value)(settings, tell);
  };
}

/** Whether an entry under an event runs only what `init` has written. */
function isOurHook(entry: Value): boolean {
  const commands = [valueAt(entry, ['hooks']) ?? entry]
    .flat()
    .map((one) => String(valueAt(one, ['command'])));
  return (
    commands.length > 0 &&
    commands.every((line) => isOurLine(line, /^(guard|brief --hook \w+|hook \w+ \|\| exit 1)$/))
  );
}

export function hooks(byEvent: Record<string, Plain>): Change {
  return (settings, tell) => {
    for (const [event, hook] of Object.entries(byEvent)) {
      const [list, wanted] = [listAt(settings, ['hooks', event]), fromPlain(hook)];
      const others = list.filter((entry) => !isOurHook(entry));
      if (/hermes-state\S* (guard|brief|hook)/.test(toJson(others)))
        tell(
          `has your own hermes-state hook under ${event}, which was kept. To get the present one, delete it and run init again.`,
        );
      else if (!list.some((entry) => same(entry, wanted)))
        setField(settings, ['hooks', event], [...others, wanted]);
    }
  };
}

const TABLE = /^[ \t]*\[mcp_servers\.["']?hermes-state["']?\].*\n(?:(?![ \t]*\[).*\n)*/m;

/** Codex's config is TOML, and is changed line by line. */
export function codexServer({ server: { command, args } }: Launcher): FileEdit {
  return (file, given, notes) => {
    const text = given.replace(/[^\n]$/, '$&\n');
    if (/^[ \t]*(features\.)?hooks[ \t]*=[ \t]*false/m.test(text))
      notes.push(`${file} has hooks = false, so there is no brief and no guard until you change that.`);
    if (!TABLE.test(text) && /^\s*(mcp_servers\s*[=.]|["']?hermes-state["']?\s*[=.])/m.test(text))
      throw badInput(
        `${file} has mcp_servers on one line, which cannot be added to`,
        'write each server as [mcp_servers.NAME]',
      );
    const whole = TABLE.test(text) ? text : `${text}${text && '\n'}[mcp_servers.${SERVER}]\n`;
    let table = TABLE.exec(whole)?.[0] as string;
    const lineOf = (key: string): RegExp => new RegExp(`^[ \\t]*${key}[ \\t]*=[ \\t]*(.*)`, 'm');
    const old = (key: string): Value | undefined =>
      quietly(() => JSON.parse(lineOf(key).exec(table)?.[1] ?? ''));
    const put = (key: string, value: Plain, replace: boolean): void => {
      const line = `${key} = ${JSON.stringify(value)}`;
      if (!lineOf(key).test(table)) table = table.replace(/\s*$/, (end) => `\n${line}${end}`);
      else if (replace) table = table.replace(lineOf(key), () => line);
    };
    const isOurs = isOurServer([old('command') ?? '', old('args') ?? '']);
    put('command', command, isOurs);
    put('args', args, isOurs);
    put('env_vars', [REDIS, 'HERMES_STATE_ROOT'], same(old('env_vars'), [REDIS]));
    // Or the first request may go out before the tools are there.
    put('required', true, false);
    const approvals = ALLOWED_TOOLS.filter(
      (tool) =>
        !lineOf('tools').test(table) &&
        !new RegExp(`tools\\.["']?${tool}\\b`).test(
          table + (whole.match(/^.*hermes-state.*/gm) ?? []).join('\n'),
        ),
    ).map((tool) => `\n[mcp_servers.${SERVER}.tools.${tool}]\napproval_mode = "approve"\n`);
    return whole.replace(TABLE, () => table) + approvals.join('');
  };
}
