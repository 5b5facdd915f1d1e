// What git has of the agents that their histories lack. A look leaves none of it for later: a commit that
// was taken in only along with the next edit would give that edit's time to fields that it never touched.
import { join, relative } from 'node:path';
import { cachedBytes, linksIn, realPath } from '../fs/read.js';
import { commitsFrom, commitsSince, type Log } from '../git/log.js';
import type { Repository } from '../git/repository.js';
import type { Snapshot } from '../history/snapshot.js';
import { SECOND } from '../model/time.js';
import type { Project } from '../project/project.js';
import { type CommittedVersion, commitsAfter, isNew, mayFollow, type Tracked, withTexts } from './commits.js';
import { type Agent, hasChanged } from './scan-agent.js';

export interface Checkout {
  /** The commit that is checked out, and the one that was at the last merge. */
  head: string | undefined;
  mergedAt?: string;
  /** For a write: git is not asked about a file that nothing has touched since its history was written. */
  skipGit?: boolean;
}

interface AgentFile extends Tracked {
  agent: Agent;
  /** Its real path in the repository. */
  listedAs: string;
  recorded: Snapshot[];
}

function filesOf({ root }: Project, { top }: Repository, agents: Agent[]): AgentFile[] {
  const listed = (path: string): string => relative(top, realPath(path));
  // Resolving a thousand paths one by one would take longer than git does.
  const folders = new Map<string, { prefix: string; links: Set<string> }>();
  return agents.flatMap((agent) => {
    const path = agent.source?.path ?? (agent.known?.file && join(root, agent.known.file));
    if (!path) return [];
    const cut = path.lastIndexOf('/') + 1;
    const [folder, name] = [path.slice(0, cut), path.slice(cut)];
    const known = folders.get(folder) ?? {
      prefix: listed(folder).replace(/.$/s, '$&/'),
      links: linksIn(folder),
    };
    folders.set(folder, known);
    const listedAs = known.links.has(name) ? listed(path) : known.prefix + name;
    return { agent, path, listedAs, text: agent.unrecorded?.text, recorded: agent.heads };
  });
}

/** Whether its history had taken in every commit up to the one at the last merge. */
function hadCaughtUp({ known, source, heads: [head] }: Agent, mergedAt: string | undefined): boolean {
  const sameFile = known?.file !== undefined && known.file === (source?.file ?? known.file);
  const inOrder = sameFile && known.signature !== undefined && known.head?.id === head?.id;
  return mergedAt !== undefined && (inOrder || head?.git === mergedAt);
}

function mayHaveReturned({ heads: [head], deferred, stats, folder }: Agent, skipGit = false): boolean {
  if (!head?.hash || deferred) return false;
  return !skipGit || (stats?.ctimeMs ?? 0) > (folder?.ctimeMs ?? 0);
}

/** A recorded version needs no git, so where git fails, these files stand as they are. */
function sinceRecorded(repository: Repository, head: string, files: AgentFile[]): Log | undefined {
  if (files.length === 0) return undefined;
  const oldest = files.map(({ recorded }) => recorded[0]?.seen ?? 0).reduce((a, b) => Math.min(a, b));
  const paths = files.map(({ listedAs }) => listedAs);
  return commitsFrom(repository, Math.max(0, oldest - SECOND), head, paths);
}

/** Of files that hold their recorded version, those that a commit may have given another since. */
function detoured(repository: Repository, files: AgentFile[], log: Log | undefined): AgentFile[] {
  const later = files.flatMap((file) => {
    const commits = log
      ?.get(file.listedAs)
      ?.filter((commit) => mayFollow(commit, file.recorded[0] as Snapshot));
    return commits?.length ? { file, commits } : [];
  });
  if (later.length === 0) return [];
  const versions = withTexts(
    repository,
    later.map(({ commits }) => commits),
    later.flatMap(({ file }) => cachedBytes(file.path)?.toString() ?? []),
  );
  return later.flatMap(({ file }, i) =>
    versions[i]?.some(({ hash }) => hash !== file.recorded[0]?.hash) ? file : [],
  );
}

/** The file is stamped again, as a return to the version that it holds. */
function markReturned(agent: Agent): void {
  const { hash, value } = agent.heads[0] as Snapshot;
  if (agent.unchanged) Object.assign(agent, { unchanged: false, signature: agent.known?.signature });
  agent.unrecorded = { text: undefined, hash, fields: value, returned: true };
}

/** For agents that changed, and for those that commits took away from their recorded version and back. */
export function newCommits(
  project: Project,
  agents: Agent[],
  { head, mergedAt, skipGit }: Checkout,
): Map<Agent, CommittedVersion[]> {
  const { repository } = project;
  if (!repository || !head) return new Map();
  const open = agents.filter(
    (agent) =>
      (hasChanged(agent) || mayHaveReturned(agent, skipGit)) &&
      agent.heads[0]?.git !== head &&
      !(mergedAt === head && hadCaughtUp(agent, mergedAt)),
  );
  if (open.length === 0) return new Map();
  const files = filesOf(project, repository, open);
  // Git refuses a path that lies outside.
  const inside = files.filter(({ listedAs }) => !listedAs.startsWith('../'));
  const followed = inside.filter(({ agent }) => hadCaughtUp(agent, mergedAt));
  const log =
    mergedAt && followed.length
      ? commitsSince(
          repository,
          mergedAt,
          head,
          followed.map(({ listedAs }) => listedAs),
        )
      : undefined;
  const caughtUp = new Set(log ? followed : []);

  const settled = inside.filter(({ agent }) => !hasChanged(agent));
  const others = settled.filter((file) => !caughtUp.has(file));
  const suspects = [
    ...detoured(repository, settled, log),
    ...detoured(repository, others, sinceRecorded(repository, head, others)),
  ];

  const tracked = [...files.filter(({ agent }) => hasChanged(agent)), ...suspects];
  const commits = commitsAfter(
    repository,
    head,
    tracked,
    log && { since: mergedAt as string, log, caughtUp },
  );
  for (const file of suspects) {
    if (commits.get(file)?.some(isNew)) markReturned(file.agent);
  }
  return new Map(
    tracked.flatMap((file) => (hasChanged(file.agent) ? [[file.agent, commits.get(file) ?? []]] : [])),
  );
}
