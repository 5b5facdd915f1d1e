import { allSegments, knownAgent } from '../history/agent.js';
import { type Moment, spanNamed } from '../model/duration.js';
import { overlap, parsePath } from '../model/path.js';
import { agentIfNamed } from '../project/agents.js';
import type { Project } from '../project/project.js';
import { scan } from '../record/scan.js';
import { type ChangeInfo, describeChanges } from '../report/changes.js';
import type { FieldEvent } from '../report/events.js';
import { spanOf } from '../report/span.js';
import { entryAt } from '../union/per-agent.js';
import { type Answer, answer, refuseUndated } from './current.js';

export interface LogFilter {
  path?: string;
  agent?: string;
  since?: Moment;
  until?: Moment;
}

export async function readLog(project: Project, filter: LogFilter): Promise<Answer<ChangeInfo[]>> {
  const given = parsePath(filter.path);
  const author = agentIfNamed(project.config, filter.agent);
  const found = await scan(project);
  const { agents } = found;
  if (author !== undefined) knownAgent(agents, author);
  const { timezone } = project.config;
  const failure = agents.find((one) => one.failure)?.failure;
  if (failure) throw failure;
  refuseUndated(found);
  const own = entryAt(project.rules, given, (name) => agents.some((one) => one.name === name));
  const path = own?.path ?? given;
  const key = path[0] as string | undefined;
  // The history of an unchanged agent has not been read yet, and only one key of it is needed.
  const read = agents.map((one) => {
    const { unchanged, cached, history } = one;
    return key !== undefined && unchanged && cached
      ? { ...one, history: history.about(key, allSegments(cached)) }
      : one;
  });
  const { timeline, entries } = spanOf(
    project.rules,
    read,
    filter.since === undefined ? 0 : spanNamed(filter.since, timezone).first,
    filter.until === undefined ? Number.POSITIVE_INFINITY : spanNamed(filter.until, timezone).last + 1,
  );
  const isAsked = (event: FieldEvent): boolean =>
    [author, own?.agent].every((name) => (name ?? event.agent) === event.agent) && overlap(event.path, path);
  const events = entries.flatMap((entry) => timeline.play(entry, key).filter(isAsked));
  return answer(describeChanges(events), { ...found, agents: read });
}
