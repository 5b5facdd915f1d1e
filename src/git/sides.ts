// The branches that git merges have taken in, as one file's commits show them.

import type { CommittedVersion, Content } from './blobs.js';

/** What one branch did to a file. */
export interface Side {
  /** The file where the branch began. */
  from: Content;
  to: Content & { time: number };
  /** The merge, unless that took the file as another branch had it. */
  merge?: CommittedVersion;
}

/** `commits` come parents first. Only the merges and the discarded versions that `isNew` count. */
export function sidesOf(commits: CommittedVersion[], isNew: (commit: CommittedVersion) => boolean): Side[] {
  /** The commits before a place in the list that lead to a version, oldest first. */
  const leadingTo = (blob: string | undefined, end: number): CommittedVersion[] => {
    const wanted = new Set([blob]);
    const found = commits
      .slice(0, end)
      .reverse()
      .filter((commit) => {
        if (!wanted.delete(commit.blob)) return false;
        for (const parent of commit.parents) wanted.add(parent);
        return true;
      });
    return found.reverse();
  };
  const sideOf = (line: CommittedVersion[], merge?: CommittedVersion): Side[] => {
    const [first, to] = [line[0], line.at(-1)];
    return first && to ? [{ from: first.before()[0] ?? { text: undefined, hash: null }, to, merge }] : [];
  };
  const followed = new Set(commits.flatMap(({ discarded, parents }) => (discarded ? parents : [])));
  return commits.flatMap((commit, i) => {
    if (!isNew(commit)) return [];
    if (commit.discarded)
      return followed.has(commit.blob)
        ? []
        : sideOf(leadingTo(commit.blob, i + 1).filter((one) => one.discarded));
    const lines =
      commit.parents.length > 1 ? commit.parents.map((parent) => new Set(leadingTo(parent, i))) : [];
    return lines.flatMap((line) =>
      sideOf(
        [...line].filter((one) => lines.every((other) => other === line || !other.has(one))),
        commit,
      ),
    );
  });
}
