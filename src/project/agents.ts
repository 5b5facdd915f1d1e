import { resolve } from 'node:path';
import { badInput } from '../model/errors.js';
import { printable } from '../model/text.js';
import type { Config } from './config.js';

export const AGENT_VARIABLE = 'HERMES_STATE_AGENT';

/** A file is named after itself. Where all have one name, it is named after the folder that varies, else its own. */
export function agentNamer(pattern: string): (file: string) => string {
  const stem = (file: string): string => {
    const start = file.lastIndexOf('/') + 1;
    const dot = file.lastIndexOf('.');
    return file.slice(start, dot > start ? dot : undefined);
  };
  const parts = pattern.split('/').reverse();
  const varying = parts.findIndex((part) => /[*?{[]/.test(part));
  if (varying === 0 || (varying < 0 && stem(pattern).toLowerCase() !== 'state')) return stem;
  const up = varying < 0 || parts[varying] === '**' ? 1 : varying;
  return (file) =>
    (
      resolve('/root', file)
        .split('/')
        .at(-1 - up) ?? ''
    ).replace(/^\./, '');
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
  if (!name) throw badInput('no agent is named', `give --agent NAME, or set ${AGENT_VARIABLE}`);
  const agent = aliasedAgent(config, name);
  if (!isSafeName(agent)) {
    const hint = 'use letters, digits, "-" and "_", and start with a letter or a digit';
    throw badInput(`${JSON.stringify(name)} is not a safe agent name`, hint);
  }
  return agent;
}

export function agentIfNamed(config: Config, name: string | undefined): string | undefined {
  return name === undefined ? undefined : agentNamed(config, name);
}
