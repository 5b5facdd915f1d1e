// What a tool's call shows: an agent has written its state file or its report, read STATE.md, or taken a name.

import { basename, resolve } from 'node:path';
import { troubleOf } from '../brief/brief.js';
import type { Session } from '../coordination/session.js';
import { realPath, statOf, textOf, within } from '../fs/read.js';
import { publish } from '../merge/apply.js';
import { describeProblem, HermesError, quietly } from '../model/errors.js';
import { aliasedAgent, isSafeName } from '../project/agents.js';
import { looksLikeOwn } from '../project/passed-over.js';
import { labelOf, type Project } from '../project/project.js';
import { withdrawReceipt } from '../project/reads.js';
import { agentOwning, agentReporting, reportFolderOf, stateFileOf } from '../project/sources.js';
import { current } from '../query/current.js';
import { noteRead } from '../query/get.js';
import { type Actor, mayTakeName } from './actor.js';
import { wrongPlace } from './guard.js';
import { folderOfHook, type HookPayload, shellLineOf, targetsOf, textIn, texts } from './payload.js';
import { type Call, callsIn } from './shell.js';

const STATE_FILE = /\.(ya?ml|jsonc?|md|markdown)\b/i;
const SEAL = '<!-- hermes-state format';
/** A harness may give its hooks all of an answer that it cuts for the model. None cuts one that is within these. */
const [MAX_BYTES, MAX_LINES] = [25_000, 1900];

function mayBeCut(text: string): boolean {
  return (
    Buffer.byteLength(text) > MAX_BYTES ||
    text.split('\n').length > MAX_LINES ||
    /\d+ \w+ truncated/.test(text)
  );
}

/** What the call may have done. This is told without opening the project, since most calls do none of it. */
export interface Signs {
  /** The files that it wrote. */
  written: string[];
  /** A shell line that names a file such as a state file. */
  line?: string;
  /** Those files. */
  named: string[];
  /** An answer that has the last line of a generated file. */
  shown?: string;
  /** The name under which it asked for the brief. */
  briefed?: string;
  /** Its commands that have left a receipt for more than the model was shown. */
  unseen: Call[];
}

export function signsIn(payload: HookPayload): Signs | undefined {
  const [line, answer] = [shellLineOf(payload), textIn(payload.tool_response ?? payload.error)];
  const calls = callsIn(line);
  const asksForBrief =
    calls.some(({ name }) => name === 'brief') || String(payload.tool_name).endsWith('state_brief');
  const signs = {
    written: line ? [] : targetsOf(payload, undefined).filter((path) => STATE_FILE.test(basename(path))),
    line: line && STATE_FILE.test(line) ? line : undefined,
    named: (line?.split(/[\s'"<>|;&()=]+/) ?? [])
      .filter((word) => STATE_FILE.test(word))
      .map((word) => resolve(folderOfHook(payload), word)),
    shown: answer.includes(SEAL) ? answer : undefined,
    briefed: asksForBrief ? /# Shared state, for ([^\n\\"]+)/.exec(answer)?.[1] : undefined,
    unseen: calls.filter((call) => call.isRead && (call.isDiverted || mayBeCut(answer))),
  };
  return signs.written.length + signs.unseen.length || signs.line || signs.shown || signs.briefed
    ? signs
    : undefined;
}

async function writers(project: Project, { names }: Actor, { written, line }: Signs): Promise<string[]> {
  const found: string[] = [];
  // Finding an agent's file can take a search. It is named after the agent, or has a name that the config spells out.
  const mayName = (name: string): boolean =>
    [name, ...project.config.sources.map((source) => basename(source))].some((word) => line?.includes(word));
  for (const name of new Set(written.length ? names : names.filter(mayName))) {
    const path = await stateFileOf(project, name).then(
      ({ path }) => path,
      () => undefined,
    );
    if (path && (written.includes(path) || line?.includes(basename(path)))) found.push(name);
  }
  return found;
}

/** Records the edit before another can overwrite it, and gives what its writer must know. */
async function record(session: Session, { run }: Actor, agents: string[]): Promise<string[]> {
  try {
    await publish(session.project);
  } catch (error) {
    if (!(error instanceof HermesError)) throw error;
    return [`Your file is not recorded yet: ${error.message}.`, ...error.problems.map(describeProblem)];
  }
  const { broken, other } = await troubleOf(session.project, agents);
  return [...broken, ...(run?.untold(other) ?? other)];
}

/** A receipt is proof, so it is left only if the reader saw every line, and those were the present state. */
async function noteReadOfState({ project }: Session, agent: string, shown: string): Promise<string[]> {
  const text = textOf(project.mergedFile) ?? '';
  const isWhole = (): boolean => text.split(/\r?\n/).every((line) => shown.includes(line.trim()));
  if (!text.includes(SEAL) || mayBeCut(text) || !isWhole()) return [];
  // Read before the merge looks: if that finds nothing new, this state is the one that was shown.
  const state = await current(project);
  await publish(project);
  if (textOf(project.mergedFile) !== text)
    return [`The ${labelOf(project, project.mergedFile)} that you read was out of date. Read it again.`];
  noteRead(project, state, agent, [[]]);
  return [];
}

/** The files that it wrote, and those that its shell line names. */
function filesOf({ written, named }: Signs): string[] {
  return [...new Set([...written, ...named])].filter((path) => quietly(() => statOf(path))).map(realPath);
}

/** A file in the agent's own folder may be its private notes. So the guard lets it pass, and its writer is told once. */
async function notMerged(project: Project, { agent, run }: Actor, real: string): Promise<string | undefined> {
  const file = within(project.workRoot, real);
  if (!agent || !file || !looksLikeOwn(project, file, agent)) return undefined;
  if (agentReporting(project, real) || (await agentOwning(project, real))) return undefined;
  if (run?.untold([`not merged ${file}`]).length === 0) return undefined;
  const meant = /^weekly/i.test(basename(file))
    ? `${reportFolderOf(project, agent)}/weekly.md`
    : (await stateFileOf(project, agent)).path;
  return `No merge reads ${file}. If it is meant for the team, move what it says to ${meant}.`;
}

/** The guard does not see what a shell line writes, so its writer is told afterwards. */
async function misplaced(project: Project, actor: Actor, files: string[]): Promise<string[]> {
  const reasons = files.map(
    async (real) => (await wrongPlace(project, real, actor)) ?? notMerged(project, actor, real),
  );
  return texts(...(await Promise.all(reasons)));
}

/** What to tell the model. */
export async function afterTool(session: Session, actor: Actor, signs: Signs): Promise<string[]> {
  const { briefed, shown } = signs;
  if (briefed && isSafeName(briefed) && mayTakeName(actor, briefed) && !actor.names.includes(briefed)) {
    actor.run?.takeName(briefed);
    return [
      `You now act as the agent ${briefed}, with the state file ${(await stateFileOf(session.project, briefed)).path}. End what you have claimed or leased as ${actor.agent} under that name.`,
      ...(await afterTool(session, { ...actor, agent: briefed, names: [briefed, ...actor.names] }, signs)),
    ];
  }
  for (const { agent = actor.inherited } of signs.unseen)
    if (agent) withdrawReceipt(session.project, aliasedAgent(session.project.config, agent));
  const read = shown && actor.agent ? await noteReadOfState(session, actor.agent, shown) : [];
  const files = filesOf(signs);
  const reporters = actor.names.filter((name) =>
    files.some((real) => agentReporting(session.project, real) === name),
  );
  const agents = [...new Set([...(await writers(session.project, actor, signs)), ...reporters])];
  return [
    ...(agents.length ? await record(session, actor, agents) : []),
    ...read,
    ...(await misplaced(session.project, actor, files)),
  ];
}
