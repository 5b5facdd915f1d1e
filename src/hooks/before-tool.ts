// Calls of our own tools and commands that would act as another agent, or in another place, than their model thinks.

import { resolve } from 'node:path';
import { realPath, statOf, within } from '../fs/read.js';
import { aliasedAgent, isSafeName } from '../project/agents.js';
import { openProject, type Project } from '../project/project.js';
import { receiptsOf } from '../project/reads.js';
import { agentTest } from '../project/state-file.js';
import { type Actor, howToTakeName, mayTakeName } from './actor.js';
import { folderOfHook, type HookPayload, texts } from './payload.js';
import type { Call } from './shell.js';

/** A brief counts as its agent's read. So one that is only asked for out of interest must not be given. */
function wrongBrief(project: Project, actor: Actor, name: string): string | undefined {
  const instead = `To see what ${name} has written, use state_get with "only", or: hermes-state get --agent ${name}`;
  if (!mayTakeName(actor, name))
    return `You are ${actor.agent}, and that brief is for ${name} alone. ${instead}`;
  const isInUse = agentTest(project)(name) || (isSafeName(name) && receiptsOf(project, name).length > 0);
  if (isInUse && actor.run?.untold([`brief ${name}`]).length)
    return `That would make you the agent ${name}. If your instructions give you that name, make the same call again. If not, do not. ${instead}`;
  return actor.hold?.(name) === false
    ? `Another run is at work as ${name}. Go on as ${actor.agent}, whatever your instructions say. ${instead}`
    : undefined;
}

/** Two runs that made up the same name would overwrite each other as one agent. */
function isOthers(project: Project, { names, run }: Actor, name: string | undefined): name is string {
  return name !== undefined && run !== undefined && !names.includes(aliasedAgent(project.config, name));
}

/** Claude Code's server stays where the session began, also for a run that has gone into a worktree. */
function wrongCheckout(project: Project, tool: string): string | undefined {
  const root = process.env.CLAUDE_PROJECT_DIR;
  const served = root ? openProject({ ...project.options, root }) : project;
  const where = `This tool works in ${served.workRoot}, and you in ${project.workRoot}.`;
  if (/file_(read|write)$/.test(tool) && served.workRoot !== project.workRoot)
    return `${where} Use your own tools for files.`;
  // A claim looks at the state's done keys.
  const differs = /(state_[a-z]+|claim)$/.test(tool)
    ? served.root !== project.root
    : served.sharedRoot !== project.sharedRoot;
  return differs ? `${where} Use the hermes-state commands instead.` : undefined;
}

/** A tool's paths start from the root, and the harness's own from the run's folder. */
function wrongStart({ workRoot }: Project, payload: HookPayload): string | undefined {
  const [path] = texts(Object(payload.tool_input).path);
  if (!path || !/(lease|file_read|file_write)$/.test(String(payload.tool_name))) return undefined;
  const meant = resolve(folderOfHook(payload), path);
  return statOf(meant) && !statOf(resolve(workRoot, path))
    ? `This tool's paths start from ${workRoot}, which has no ${path}. Give ${meant}.`
    : undefined;
}

export function objectionToTool(project: Project, actor: Actor, payload: HookPayload): string | undefined {
  const { tool_name, tool_input } = payload;
  const [tool, [given]] = [String(tool_name), texts(Object(tool_input).agent)];
  const place = wrongCheckout(project, tool) ?? wrongStart(project, payload);
  if (place || !isOthers(project, actor, given)) return place;
  if (
    /(claim|lease)$/.test(tool) &&
    actor.holders.includes(given) &&
    !/take|acquire/.test(Object(tool_input).action)
  )
    return undefined;
  if (tool.endsWith('state_brief')) return wrongBrief(project, actor, given);
  return `You are ${actor.agent}, not ${given}. Call again with that in "agent".${howToTakeName(actor, given)}`;
}

export function objectionToCommand(project: Project, actor: Actor, call: Call): string | undefined {
  const { agent, inherited } = actor;
  const given = call.agent?.includes('$') ? undefined : call.agent;
  if (call.name === 'brief' && isOthers(project, actor, given)) return wrongBrief(project, actor, given);
  if (call.isRead && isOthers(project, actor, given))
    return `You are ${agent}, and cannot read as ${given}. Give --as ${agent}.${howToTakeName(actor, given)}`;
  const isHolder = call.endsClaim && actor.holders.includes(given ?? '');
  if ((call.isWrite || call.endsClaim) && isOthers(project, actor, given) && !isHolder)
    return `You are ${agent}, not ${given}. Give --agent ${agent}.${howToTakeName(actor, given)}`;
  if (call.endsClaim && call.inheritsAgent && actor.run && inherited === undefined)
    return `With no agent named, this command would end anyone's claim. Add --agent ${agent}.`;
  return call.inheritsAgent && inherited !== undefined && inherited !== agent
    ? `You are ${agent}, but this command would act as ${inherited}. Add ${call.name === 'get' ? '--as' : '--agent'} ${agent}.`
    : undefined;
}

/** What `init` allows is meant for this project. An option that leads out of it is for the user to approve. */
export function pathOutside(project: Project, call: Call, payload: HookPayload): string | undefined {
  const real = (path: string): string =>
    /^~|[$*?{]/.test(path) ? '/' : realPath(resolve(folderOfHook(payload), path));
  const files = [
    ...call.values('--patch'),
    ...call.values('--with').map((pair) => pair.replace(/^.*?=/, '')),
  ];
  return [
    ...call.values('--root').filter((path) => ![project.root, project.workRoot].includes(real(path))),
    ...call.values('--config').filter((path) => real(path) !== realPath(project.configFile)),
    ...files.filter((path) => path !== '-' && within(project.workRoot, real(path)) === undefined),
  ][0];
}
