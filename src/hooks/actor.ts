// Who is acting. Every hook asks here, so that the brief, the guard and the tools agree.

import { aliasedAgent, isSafeName } from '../project/agents.js';
import type { Project } from '../project/project.js';
import { agentTest } from '../project/state-file.js';
import { HARNESSES, type Harness, type HookPayload, texts, unlessUnexpanded } from './payload.js';
import { Run } from './runs.js';

export interface Caller {
  /** Set where a run may be named after its id. */
  harness?: Harness;
  /** From `--agent` or the environment. */
  agent?: string;
}

export interface Actor {
  /** Undefined if nothing tells. */
  agent?: string;
  /** All the names that it may read and write under. */
  names: string[];
  /** Those, and the others whose claims and leases it may use: its parent's. */
  holders: string[];
  /** The name in the environment, which its commands take if they are given none. */
  inherited?: string;
  run?: Run;
  /** Keeps a name for it. False if it is a subagent, and its parent or another subagent has that name. */
  hold?(name: string): boolean;
  /** Whether it has only the name from its id, so that it may take the name that its instructions give. */
  isFree?: boolean;
}

/** The end of an id, since some begin with the time. */
function nameFromId(harness: Harness, id: string): string {
  return `${harness}-${id
    .replace(/[^a-z0-9]/gi, '')
    .slice(-8)
    .toLowerCase()}`;
}

export function actorOf(project: Project, { harness, agent }: Caller, payload: HookPayload): Actor {
  const named = (...names: unknown[]): string[] =>
    texts(...names)
      .filter(isSafeName)
      .map((name) => aliasedAgent(project.config, name));
  const types = named(payload.agent_type, payload.subagent_type, payload.profile);
  const [stated] = named(unlessUnexpanded(agent));
  // Hermes's and Cursor's agents get their names from their jobs.
  const hasRuns = harness !== undefined && harness !== 'hermes' && harness !== 'cursor';
  const [main, sub] = [payload.session_id, payload.agent_id].map((id) =>
    hasRuns && texts(id).length ? new Run(project, id as string) : undefined,
  );
  const [run, ofType] = [sub ?? main, (): string[] => types.filter(agentTest(project))];
  if (!run || !harness) {
    const [typed] = ofType();
    const names = typed ? [typed] : texts(stated, ...types);
    return { agent: typed ?? stated, names, holders: names, inherited: typed && stated };
  }
  const namesOf = (one: Run | undefined): string[] =>
    one ? [...one.names, nameFromId(harness, one.id)] : [];
  // The name that a run is started with tells it from other runs of its type.
  const ofParent = (): string[] => (stated ? [stated] : namesOf(main));
  // Subagents run side by side, and beside their parent. One that is resumed may find its name taken.
  const hold = (name: string): boolean => !sub || (!ofParent().includes(name) && sub.hold(name));
  if (types[0]) run.nameByType(types[0], () => ofType().find(hold));
  for (const name of sub?.names ?? []) if (!hold(name)) run.loseName(name);
  const names = sub ? namesOf(sub) : ofParent();
  const isFree = run.names.length === 0 && (sub !== undefined || !stated);
  const holders = types.includes(names[0] as string) ? names : [...names, ...ofParent()];
  return { agent: names[0], names, holders, inherited: stated, run, isFree, hold };
}

/** No instructions give a run the name that another has from its id. */
export function mayTakeName({ isFree }: Actor, name: string): boolean {
  return (
    Boolean(isFree) &&
    !HARNESSES.some((harness) => new RegExp(`^${harness}-[a-z0-9]{8}$`).test(name) && /\d/.test(name))
  );
}

/** For a run that has acted under a name which is not its own. */
export function howToTakeName(actor: Actor, name: string): string {
  return mayTakeName(actor, name)
    ? ` If your instructions name you ${name}, first get the brief under that name, with state_brief.`
    : '';
}
