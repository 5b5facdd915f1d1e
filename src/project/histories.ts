import { hostname } from 'node:os';
import { indexSignature } from '../git/repository.js';
import { HISTORY_FORMAT } from '../history/codec.js';
import { History } from '../history/history.js';
import { digest } from '../model/fingerprint.js';
import type { Project } from './project.js';

/** Each role writes under a lock of its own, so each has files of its own. */
export type Role = 'merge' | 'write' | `write of ${string}`;

export function historyOf(project: Project, agent: string): History {
  return new History(`${project.historyFolder}/${agent}`, `.hermes/history/${agent}`);
}

export function writerId(project: Project, role: Role): string {
  return digest(
    [HISTORY_FORMAT, role, hostname(), project.root, indexSignature(project.repository)].join('\n'),
  ).slice(0, 8);
}
