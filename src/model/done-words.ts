// How people and models say that work is done, or that it is not.

export const TICK = /[\u2705\u2713\u2714]/;

/** Any word in the past tense says that the work is done, unless it is one of these. */
export const NOT_DONE =
  /^\W*(fail|error|crash|timed|abort|cancel|interrupt|stopp|reject|denied|refus|revert|roll|skipp|expir|block|paus|defer|postpon|plann|schedul|queu|request|assign|claim|reserv|lock|start|attempt|tried|retri|need|un)/i;
export const NOT_YET = /^(not |in.progress|(pending|running|todo|open|new|waiting|doing|no|false)$)/i;
export const DONE = new RegExp(
  String.raw`^\W*(done|complete|success|ok|sent|\w{2,}ed)\b|^${TICK.source}`,
  'i',
);

/** Whether a remark on a key, such as `not sent` or `will send tomorrow`, tells against its being done. */
export function doubtsDone(remark: string): boolean {
  const [, word = ''] = /^\W*([\w-]+)/.exec(remark) ?? [];
  return (
    (NOT_DONE.test(word) && !word.includes('-')) ||
    NOT_YET.test(word) ||
    /^\W*(not|to|will|still|in.progress|rate.limit\w*)\b/i.test(remark)
  );
}
