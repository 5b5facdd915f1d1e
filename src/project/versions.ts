// The version that a reader is given. That of a partial read also says which part, since it proves nothing about the rest.

import { digest } from '../model/fingerprint.js';
import { coveredBy, formatPath } from '../model/path.js';
import type { Path } from '../model/value.js';
import type { Project } from './project.js';
import { receiptsOf } from './reads.js';

/** For a reader who was shown several parts. Only its receipt says which. */
const SEVERAL = 'parts';

function partName(path: Path): string {
  return digest(formatPath(path)).slice(0, 6);
}

export function versionOfPart(baseName: string, path?: Path): string {
  return path?.length === 0 ? baseName : `${baseName}_${path ? partName(path) : SEVERAL}`;
}

export function isOfPart(version: string): boolean {
  return /^a[0-9a-f]{21}_(parts|[0-9a-f]{6})$/.test(version);
}

export function isOfSeveralParts(version: string): boolean {
  return version.endsWith(`_${SEVERAL}`);
}

/** For the version of a partial read: its state's name, and a test for whether the agent was shown a field of that state. */
export function partRead(
  project: Project,
  agent: string,
  version: string,
): { baseName: string; covers(path: Path): boolean } | undefined {
  if (!isOfPart(version)) return undefined;
  const [baseName = '', part] = version.split('_');
  const receipts = receiptsOf(project, agent).filter((receipt) => receipt.baseName === baseName);
  const hasReceipt = coveredBy(receipts.flatMap(({ paths }) => paths));
  return {
    baseName,
    covers: (path) => hasReceipt(path) || path.some((_, i) => partName(path.slice(0, i + 1)) === part),
  };
}
