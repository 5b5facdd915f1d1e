declare const SOURCE_DIGEST: string;

/** A hash of this program's source, which the build fills in. What other code has cached is passed over. */
export const BUILD: string = SOURCE_DIGEST;
