// Parsing and checking the config is a tenth of a short command, so a merge keeps the result.
import { join } from 'node:path';
import type { FileWrite } from '../fs/atomic.js';
import { digest, textOf } from '../fs/read.js';
import type { Config } from './config.js';

/** Raise it when `Config` or its defaults change. */
const MEMO_FORMAT = 1;

function memoFile(root: string): string {
  return join(root, '.hermes/run/cache/config');
}

/** The checksum covers the text too, so a memo that is stale fails as one that is damaged does. */
function seal(configText: string, json: string): string {
  return `${digest(`${MEMO_FORMAT}\n${json}\n${configText}`)}\n${json}`;
}

export function recallConfig(root: string, configText: string): Config | undefined {
  try {
    const memo = textOf(memoFile(root)) ?? '';
    const json = memo.slice(memo.indexOf('\n') + 1);
    return memo === seal(configText, json) ? JSON.parse(json) : undefined;
  } catch {
    return undefined;
  }
}

/** Nothing, if the memo is there already or would hold a password. */
export function configMemo(root: string, configText: string, config: Config, mode: number): FileWrite[] {
  if (config.redis.url || recallConfig(root, configText)) return [];
  return [{ path: memoFile(root), data: seal(configText, JSON.stringify(config)), mode }];
}
