// What harnesses tell their hooks. docs/agents.md lists which ones.

import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { cachedBytes, realPath } from '../fs/read.js';
import { badInput } from '../model/errors.js';

const PATH_KEYS = ['path', 'file_path', 'filePath', 'notebook_path', 'target_file', 'source', 'destination'];
const PATCH_KEYS = ['patch', 'patchText', 'input', 'command'];
const PATCH_HEADER = /^[ \t]*\*\*\*\s*(?:(?:Update|Add|Delete)\s+File|(Move)\s+(?:File|to)):(.+)$/gm;
const WRITES =
  /\b(write|edit|replace|patch|create|delete|remove|move|rename|append|insert|save|update|apply)\b/;
const READS = /\b(read|search|grep|glob|list|ls|view|get|find|fetch|info|tree|show)\b/;
/** Ours check leases themselves. Cursor leaves the server out of a tool's name. */
const OUR_TOOLS = /hermes[-_]state|^MCP:(state_\w+|claim|lease|file_read|file_write)$/;

export interface HookPayload {
  hook_event_name?: unknown;
  tool_name?: unknown;
  tool_input?: unknown;
  tool_response?: unknown;
  /** In place of the response, if the tool has failed. */
  error?: unknown;
  source?: unknown;
  stop_hook_active?: unknown;
  cwd?: unknown;
  session_id?: unknown;
  conversation_id?: unknown;
  workspace_roots?: unknown;
  agent_id?: unknown;
  agent_type?: unknown;
  subagent_type?: unknown;
  profile?: unknown;
  extra?: { is_first_turn?: unknown };
}

export function texts(...values: unknown[]): string[] {
  return values.filter((value): value is string => typeof value === 'string' && value !== '');
}

/** Harnesses pass an unset `${VARIABLE}` on as that very text. */
export function unlessUnexpanded(text: string | undefined): string | undefined {
  return text && !text.includes('${') ? text : undefined;
}

export function folderOfHook({ cwd, workspace_roots }: HookPayload): string {
  return texts(cwd, ...[workspace_roots].flat())[0] ?? process.cwd();
}

/** Hermes gives its own folder as `cwd`, while a cron job's tools start from the job's. */
function workFolders(payload: HookPayload, root: string | undefined): string[] {
  const cwd = folderOfHook(payload);
  if (payload.hook_event_name !== 'pre_tool_call') return [cwd];
  const job = /^cron_(.+)_\d{8}_\d{6}$/.exec(String(payload.session_id))?.[1];
  const jobs =
    job && cachedBytes(join(process.env.HERMES_HOME ?? join(homedir(), '.hermes'), 'cron/jobs.json'));
  try {
    const [workdir] = texts(
      JSON.parse(String(jobs)).jobs.find(({ id }: { id: string }) => id === job).workdir,
    );
    if (workdir) return [workdir];
  } catch {
    // It is no cron job, or its folder is not on record.
  }
  return texts(cwd, root && resolve(root));
}

function mayWrite(tool: string, input: Record<string, unknown>): boolean {
  const words = tool
    .replace(/^mcp__.*__/, '')
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replaceAll('_', ' ')
    .toLowerCase();
  if (OUR_TOOLS.test(tool) || input.command === 'view') return false;
  return WRITES.test(words) || !(READS.test(words) || (/^mcp/i.test(tool) && !('content' in input)));
}

/** The files that a pre-tool hook's payload says may be about to be written. */
export function targetsOf(payload: HookPayload, root: string | undefined): string[] {
  const input = payload.tool_input as Record<string, unknown> | null;
  if (typeof input !== 'object' || input === null)
    throw badInput('the payload has no tool_input', 'guard is a pre-tool hook; see docs/agents.md');
  if (!mayWrite(String(payload.tool_name), input)) return [];
  const patched = texts(...PATCH_KEYS.map((key) => input[key])).flatMap((patch) =>
    [...patch.matchAll(PATCH_HEADER)].flatMap(([, move, names = '']) =>
      (move ? names.split('->') : [names]).map((name) => name.trim()),
    ),
  );
  const keys = PATH_KEYS.filter((key) => key !== 'source' || /move|rename/i.test(String(payload.tool_name)));
  return texts(...keys.map((key) => input[key]), ...patched).flatMap((spelled) => {
    const path = spelled.replace(/^~(?=\/)/, homedir());
    return (isAbsolute(path) ? [path] : workFolders(payload, root).map((folder) => `${folder}/${path}`)).map(
      realPath,
    );
  });
}

export const HARNESSES = ['claude', 'codex', 'gemini', 'opencode', 'cursor', 'hermes'] as const;
export type Harness = (typeof HARNESSES)[number];

export type HookEvent = 'start' | 'before-tool' | 'after-tool' | 'stop';

const EVENTS: [HookEvent, RegExp][] = [
  ['start', /^(Session|Subagent)Start$|^pre_llm_call$/i],
  ['before-tool', /^(PreToolUse|BeforeTool|pre_tool_call)$/i],
  ['after-tool', /^(PostToolUse|PostToolUseFailure|AfterTool)$/],
  ['stop', /^(Stop|SubagentStop|AfterAgent)$/],
];

export function eventOf({ hook_event_name }: HookPayload): HookEvent | undefined {
  return EVENTS.find(([, names]) => names.test(String(hook_event_name)))?.[0];
}

/** Cursor also runs the hooks that are set up for Claude Code. */
export function isFromCursor({ conversation_id }: HookPayload): boolean {
  return conversation_id !== undefined;
}

export function isOurTool({ tool_name }: HookPayload): boolean {
  return OUR_TOOLS.test(String(tool_name));
}

/** The line that a shell tool was given. */
export function shellLineOf({ tool_name, tool_input }: HookPayload): string | undefined {
  return /^(bash|run_shell_command)$/i.test(String(tool_name))
    ? texts(Object(tool_input).command)[0]
    : undefined;
}

/** All the text in a tool's answer, whose shape differs by harness and by tool. */
export function textIn(response: unknown): string {
  if (typeof response === 'string') return response;
  return Object.values(Object(response)).map(textIn).join('\n');
}
