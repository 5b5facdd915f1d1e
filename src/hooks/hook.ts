// One entry for all of a harness's hooks.

import { briefFor } from '../brief/brief.js';
import { listClaims } from '../coordination/claims.js';
import { secureRecords } from '../coordination/file-store.js';
import { listLeases } from '../coordination/leases.js';
import type { Session } from '../coordination/session.js';
import { type ProjectOptions, statedRoot } from '../project/project.js';
import { isMarkdown, stateFileOf } from '../project/sources.js';
import { ownHoldings } from '../render/brief-attention.js';
import { type Actor, actorOf, type Caller } from './actor.js';
import { afterTool, signsIn } from './after-tool.js';
import { objectionToCommand, objectionToTool, pathOutside } from './before-tool.js';
import { guard, sessionAt, sessionFor } from './guard.js';
import {
  eventOf,
  folderOfHook,
  type Harness,
  type HookEvent,
  type HookPayload,
  isFromCursor,
  isOurTool,
  shellLineOf,
  unlessUnexpanded,
} from './payload.js';
import { callsIn } from './shell.js';

export interface HookOptions extends ProjectOptions, Caller {
  harness: Harness;
  /** By default, the one that the payload names. */
  event?: HookEvent;
  /** For the brief. */
  budget?: number;
}

/** A brief that `mayBeDropped` is one for anyone, which proves no read. */
async function introduce(
  session: Session,
  actor: Actor,
  budget: number | undefined,
  mayBeDropped: boolean,
): Promise<string> {
  const [{ project }, { agent, run, isFree }] = [session, actor];
  await secureRecords(project);
  const { text } = await briefFor(session, mayBeDropped ? undefined : agent, { budget });
  if (!run) return text;
  const name = isFree
    ? `Your agent name is ${agent}. (If your instructions give you another, get the brief under that one.)`
    : `Your agent name is ${agent}.`;
  const isOutside = project.workRoot !== project.root;
  const file = await stateFileOf(project, agent as string).then(
    ({ path }) =>
      isOutside && !isMarkdown(path)
        ? ' Your state file is outside this worktree: write with state_set, or "hermes-state set".'
        : ` Your state file is ${path}.`,
    () => '',
  );
  const apart =
    project.root === project.sharedRoot
      ? ''
      : " This worktree's state and the others' meet only once its branch is merged, so take shared work with a claim.";
  return `${text}\n${name} Give it in every hermes-state call.${file}${apart} End your claims and leases before you stop.\n`;
}

/**
 * Gemini has no hook for the start of a subagent, and does not tell one from its parent. So the subagent has its parent's
 * name, and a brief for anyone, which leaves the parent's news. The hook may be run twice for one call.
 */
async function briefedPrompt(
  session: Session,
  { agent }: Actor,
  prompt: string,
): Promise<string | undefined> {
  const name = `Your agent name is ${agent}. Give it in every hermes-state call.`;
  if (prompt.endsWith(name)) return undefined;
  const { text } = await briefFor(session, undefined, {});
  return `${prompt}\n\n${text.replace(/\n.*/, '')}\n${name}`;
}

/** The claims and leases under its names that the run has not been told of. */
async function newlyHeld(session: Session, { names, run }: Actor): Promise<string[]> {
  if (!run) return [];
  const isOwn = (held: { agent: string }): boolean => names.includes(held.agent);
  const open = (await listClaims(session, true)).filter((claim) => isOwn(claim) && claim.status !== 'failed');
  return ownHoldings({
    claims: run.untold(open, ({ key, at }) => `${key} ${at}`),
    leases: run.untold((await listLeases(session)).filter(isOwn), ({ token }) => String(token)),
  });
}

function asContext(harness: Harness, hookEventName: unknown, text: string): object {
  if (harness === 'hermes') return { context: text };
  if (harness === 'cursor') return { additional_context: text };
  return { hookSpecificOutput: { hookEventName, additionalContext: text } };
}

function asDecision(harness: Harness | undefined, decision: 'deny' | 'ask', reason: string): object {
  if (harness === 'cursor') return { permission: decision, agent_message: reason, user_message: reason };
  if (harness !== 'claude' && harness !== 'codex') return { decision: 'block', reason };
  return {
    hookSpecificOutput: {
      hookEventName: 'PreToolUse',
      permissionDecision: decision,
      permissionDecisionReason: reason,
    },
  };
}

export function asRefusal(harness: Harness | undefined, reason: string): object {
  return asDecision(harness, 'deny', reason);
}

/** Does some work in the project in which the harness works, or in that of a file. With no project it gives nothing. */
async function inProject<T>(
  payload: HookPayload,
  options: HookOptions,
  work: (session: Session, actor: Actor) => Promise<T> | T,
  file?: string,
): Promise<T | undefined> {
  const session = file
    ? sessionFor(file, options, payload)
    : sessionAt(unlessUnexpanded(statedRoot(options)) ?? folderOfHook(payload), options);
  try {
    return session.project.found
      ? await work(session, actorOf(session.project, options, payload))
      : undefined;
  } finally {
    await session.close();
  }
}

type Handler = (payload: HookPayload, options: HookOptions) => Promise<object | undefined>;

const onStart: Handler = async (payload, options) => {
  // Hermes calls this hook at every turn.
  if (options.harness === 'hermes' && !payload.extra?.is_first_turn) return undefined;
  return inProject(payload, options, async (session, actor) => {
    // What is held already is in the brief, and is not this run's to end.
    if (payload.source !== 'compact') await newlyHeld(session, actor).catch(() => {});
    const name = payload.hook_event_name === 'SubagentStart' ? 'SubagentStart' : 'SessionStart';
    // Claude Code runs this hook for a subagent that is resumed, and does not show it the answer.
    const isResumed = name === 'SubagentStart' && actor.run?.untold(['its first brief']).length === 0;
    return asContext(options.harness, name, await introduce(session, actor, options.budget, isResumed));
  });
};

const beforeCommand: Handler = async (payload, options) => {
  const [{ harness }, calls] = [options, callsIn(shellLineOf(payload))];
  if (calls.length === 0) return undefined;
  return inProject(payload, options, ({ project }, actor) => {
    const [reason] = calls.flatMap((call) => objectionToCommand(project, actor, call) ?? []);
    if (reason) return asRefusal(harness, reason);
    // Only Claude Code is told to allow our commands.
    const [path] =
      harness === 'claude' ? calls.flatMap((call) => pathOutside(project, call, payload) ?? []) : [];
    return path === undefined
      ? undefined
      : asDecision(harness, 'ask', `${path} is not this project's, so the user must approve this command.`);
  });
};

const beforeTool: Handler = async (payload, options) => {
  if (shellLineOf(payload)) return beforeCommand(payload, options);
  if (options.harness === 'gemini' && payload.tool_name === 'invoke_agent') {
    const input = Object(payload.tool_input);
    const prompt = await inProject(payload, options, (session, actor) =>
      briefedPrompt(session, actor, input.prompt),
    );
    return prompt
      ? { hookSpecificOutput: { hookEventName: 'BeforeTool', tool_input: { ...input, prompt } } }
      : undefined;
  }
  const reason = isOurTool(payload)
    ? await inProject(payload, options, ({ project }, actor) => objectionToTool(project, actor, payload))
    : await guard(payload, options);
  return reason ? asRefusal(options.harness, reason) : undefined;
};

const onToolDone: Handler = async (payload, options) => {
  const signs = signsIn(payload);
  const lines =
    signs &&
    (await inProject(
      payload,
      options,
      (session, actor) => afterTool(session, actor, signs),
      signs.written[0],
    ));
  return lines?.length
    ? asContext(options.harness, payload.hook_event_name, `hermes-state: ${lines.join('\n')}`)
    : undefined;
};

const onStop: Handler = (payload, options) =>
  inProject(payload, options, async (session, actor) => {
    const lines = payload.stop_hook_active ? [] : await newlyHeld(session, actor);
    const head =
      'Before you stop, end what you have taken. Leave what you have not: another run may have your name.';
    if (lines.length) return { decision: 'block', reason: [head, ...lines].join('\n- ') };
    actor.run?.release(actor.names);
    return undefined;
  });

const HANDLERS: Record<HookEvent, Handler> = {
  start: onStart,
  'before-tool': beforeTool,
  'after-tool': onToolDone,
  stop: onStop,
};

/** Does what a hook's payload calls for, and gives the JSON for the harness. Undefined if there is nothing to say. */
export async function hook(given: unknown, stated: HookOptions): Promise<object | undefined> {
  const payload: HookPayload = Object(given);
  const options = isFromCursor(payload) ? { ...stated, harness: 'cursor' as const } : stated;
  const event = options.event ?? eventOf(payload);
  return event && HANDLERS[event](payload, options);
}
