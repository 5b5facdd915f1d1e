// One entry for all of a harness's hooks.

import { briefFor } from '../brief/brief.js';
import { listClaims } from '../coordination/claims.js';
import { secureRecords } from '../coordination/file-store.js';
import { listLeases } from '../coordination/leases.js';
import type { Session } from '../coordination/session.js';
import { aliasedAgent } from '../project/agents.js';
import { type ProjectOptions, statedRoot } from '../project/project.js';
import { howToWrite } from '../project/sources.js';
import { ownHoldings } from '../render/brief-attention.js';
import { type Actor, actorOf, type Caller, howToTakeName } from './actor.js';
import { afterTool, signsIn } from './after-tool.js';
import { guard, sessionAt, sessionFor } from './guard.js';
import {
  eventOf,
  folderOfHook,
  type Harness,
  type HookEvent,
  type HookPayload,
  isFromCursor,
  isOurTool,
  texts,
  unlessUnexpanded,
} from './payload.js';

export interface HookOptions extends ProjectOptions, Caller {
  harness: Harness;
  /** By default, the one that the payload names. */
  event?: HookEvent;
  /** For the brief. */
  budget?: number;
}

type Work = (session: Session, actor: Actor) => Promise<string | undefined>;

async function introduce(session: Session, actor: Actor, budget: number | undefined): Promise<string> {
  const [{ project }, { agent, run, isFree }] = [session, actor];
  await secureRecords(project);
  const { text } = await briefFor(session, agent, { budget });
  if (!run) return text;
  const name = isFree
    ? `Your agent name is ${agent}. (If your instructions give you another, get the brief under that one.)`
    : `Your agent name is ${agent}.`;
  return `${text}\n${name} Give it in every hermes-state call. ${howToWrite(project, [], agent)} End your claims and leases before you stop.\n`;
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

/** Two runs that made up the same name would overwrite each other as one agent. */
function wrongName(
  { project }: Session,
  actor: Actor,
  { tool_name, tool_input }: HookPayload,
): string | undefined {
  const [given] = texts(Object(tool_input).agent);
  if (!given || !actor.run || actor.names.includes(aliasedAgent(project.config, given))) return undefined;
  if (actor.isFree && String(tool_name).endsWith('state_brief')) return undefined;
  return `You are ${actor.agent}, not ${given}. Call again with that in "agent".${howToTakeName(actor, given)}`;
}

/** A subagent answers only for its own name. */
async function stillHeld(
  session: Session,
  { agent, names, run }: Actor,
  payload: HookPayload,
): Promise<string | undefined> {
  if (!agent || !run) return undefined;
  const isOwn = (held: { agent: string }): boolean =>
    (payload.agent_id ? [agent] : names).includes(held.agent);
  const open = (await listClaims(session, true)).filter((claim) => isOwn(claim) && claim.status !== 'failed');
  const lines = ownHoldings({
    claims: run.untold(open, ({ key, at }) => `${key} ${at}`),
    leases: run.untold((await listLeases(session)).filter(isOwn), ({ token }) => String(token)),
  });
  return lines.length ? ['Before you stop:', ...lines].join('\n- ') : undefined;
}

function asContext(harness: Harness, hookEventName: unknown, text: string): object {
  if (harness === 'hermes') return { context: text };
  if (harness === 'cursor') return { additional_context: text };
  return { hookSpecificOutput: { hookEventName, additionalContext: text } };
}

export function asRefusal(harness: Harness | undefined, reason: string): object {
  if (harness === 'cursor') return { permission: 'deny', agent_message: reason, user_message: reason };
  if (harness !== 'claude' && harness !== 'codex') return { decision: 'block', reason };
  return {
    hookSpecificOutput: {
      hookEventName: 'PreToolUse',
      permissionDecision: 'deny',
      permissionDecisionReason: reason,
    },
  };
}

/** Does what a hook's payload calls for, and gives the JSON for the harness. Undefined if there is nothing to say. */
export async function hook(given: unknown, stated: HookOptions): Promise<object | undefined> {
  const payload: HookPayload = Object(given);
  const options = isFromCursor(payload) ? { ...stated, harness: 'cursor' as const } : stated;
  const { harness, event = eventOf(payload) } = options;
  const inProject = async (work: Work, file?: string): Promise<string | undefined> => {
    const session = file
      ? sessionFor(file, options, payload)
      : sessionAt(unlessUnexpanded(statedRoot(options)) ?? folderOfHook(payload), options);
    if (!session.project.found) return undefined;
    return work(session, actorOf(session.project, options, payload)).finally(() => session.close());
  };
  switch (event) {
    case 'start': {
      // Hermes calls this hook at every turn.
      if (harness === 'hermes' && !payload.extra?.is_first_turn) return undefined;
      const text = await inProject((session, actor) => introduce(session, actor, options.budget));
      const name = payload.hook_event_name === 'SubagentStart' ? 'SubagentStart' : 'SessionStart';
      return text ? asContext(harness, name, text) : undefined;
    }
    case 'before-tool': {
      if (harness === 'gemini' && payload.tool_name === 'invoke_agent') {
        const input = Object(payload.tool_input);
        const prompt = await inProject((session, actor) => briefedPrompt(session, actor, input.prompt));
        const changed = { hookEventName: 'BeforeTool', tool_input: { ...input, prompt } };
        return prompt ? { hookSpecificOutput: changed } : undefined;
      }
      const reason = isOurTool(payload)
        ? await inProject(async (session, actor) => wrongName(session, actor, payload))
        : await guard(payload, options);
      return reason ? asRefusal(harness, reason) : undefined;
    }
    case 'after-tool': {
      const signs = signsIn(payload);
      const text =
        signs &&
        (await inProject(
          async (session, actor) => (await afterTool(session, actor, signs)).join('\n'),
          signs.written[0],
        ));
      return text ? asContext(harness, payload.hook_event_name, `hermes-state: ${text}`) : undefined;
    }
    case 'stop': {
      const reason =
        !payload.stop_hook_active &&
        (await inProject((session, actor) => stillHeld(session, actor, payload)));
      return reason ? { decision: 'block', reason } : undefined;
    }
    default:
      return undefined;
  }
}
