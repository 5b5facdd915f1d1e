import { basename, dirname, extname, resolve } from 'node:path';
import { HermesError } from '../model/errors.js';
import { printable } from '../model/text.js';
import type { Config } from './config.js';

export const AGENT_VARIABLE = 'HERMES_STATE_AGENT';

/** `agents/<name>/STATE.md` is named after its folder; any other file after itself. */
export function agentNamer(pattern: string): (file: string) => string {
  const stem = (file: string): string => basename(file, extname(file));
  const fixedName = !/[*?{[]/.test(basename(pattern));
  const byFolder = fixedName && (/[*?{[]/.test(dirname(pattern)) || stem(pattern).toLowerCase() === 'state');
  return byFolder ? (file) => basename(dirname(resolve('/root', file))).replace(/^\./, '') : stem;
}

export function agentOfFile(file: string, pattern: string): string {
  return agentNamer(pattern)(file);
}

export function aliasedAgent({ aliases }: Config, name: string): string {
  const file = aliases.find(([alias]) => alias === name)?.[1];
  return file === undefined ? name : agentOfFile(file, file);
}

/** A name becomes a file's name, so it must stay one. */
export function isSafeName(name: string): boolean {
  return (
    !/^$|^[.\s-]|\s$|[/\\]|\$\{/.test(name) && printable(name) === name && Buffer.byteLength(name) <= 200
  );
}

/** The agent that a caller means. */
export function agentNamed(config: Config, name: string | undefined): string {
  if (!name)
    throw new HermesError('input', 'no agent is named', `give --agent NAME, or set ${AGENT_VARIABLE}`);
  const agent = aliasedAgent(config, name);
  if (!isSafeName(agent)) {
    const hint = 'use letters, digits, "-" and "_", and start with a letter or a digit';
    throw new HermesError('input', `${JSON.stringify(name)} is not a safe agent name`, hint);
  }
  return agent;
}
