/*-------------------------------------------------------------------------
 *
 * pattern.c
 *	  A kernel for LIKE, with a constant pattern whose only wildcard is "%".
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/kernel.h"
#include "store/value.h"

typedef struct AjPattern
{
	AjKernel kernel;
	AjColumnRef column;
	bool is_negated;

	/* What lies between the wildcards.  The first and the last are anchored. */
	int npieces;
	AjBytes pieces[FLEXIBLE_ARRAY_MEMBER];
} AjPattern;

/* Strings are mostly too short to repay what memmem() prepares. */
static inline const char *
find_piece(const char *at, const char *end, AjBytes piece)
{
	const char *last = end - piece.length;

	for (;
		 at <= last && (at = memchr(at, piece.data[0], last - at + 1)) != NULL;
		 at++)
	{
		if (at[piece.length - 1] == piece.data[piece.length - 1] &&
			aj_bytes_equal((AjBytes){at, piece.length}, piece))
			return at;
	}
	return NULL;
}

static inline bool
matches(const AjPattern *pattern, AjBytes string)
{
	const AjBytes head = pattern->pieces[0];
	const AjBytes tail = pattern->pieces[pattern->npieces - 1];
	const char *at = string.data + head.length;
	const char *end;

	if (pattern->npieces == 1)
		return aj_bytes_equal(string, head);
	if (string.length < head.length + tail.length)
		return false;
	end = string.data + string.length - tail.length;
	if (!aj_bytes_equal((AjBytes){string.data, head.length}, head) ||
		!aj_bytes_equal((AjBytes){end, tail.length}, tail))
		return false;
	for (int p = 1; p < pattern->npieces - 1; p++)
	{
		at = find_piece(at, end, pattern->pieces[p]);
		if (at == NULL)
			return false;
		at += pattern->pieces[p].length;
	}
	return true;
}

static int
select_matches(AjKernel *kernel, const AjBatch *batch, uint32 *kept)
{
	const AjPattern *pattern = (const AjPattern *) kernel;
	const AjColumn column = *aj_batch_column(batch, pattern->column);
	const uint32 *ids = batch->ids[pattern->column.input];
	int nkept = 0;

	for (int i = 0; i < batch->size; i++)
	{
		const Datum value = column.values[ids[i]];

		if (aj_column_is_null(&column, ids[i]))
			continue;
		if (aj_is_toasted(value))
			return AJ_GIVEN_UP;
		CHECK_FOR_INTERRUPTS();
		kept[nkept] = i;
		nkept += matches(pattern, aj_value_bytes(value, AJ_VALUE_BYTES)) !=
				 pattern->is_negated;
	}
	return nkept;
}

static AjPattern *
split_pattern(const char *string)
{
	AjPattern *pattern = palloc0(offsetof(AjPattern, pieces) +
								 sizeof(AjBytes) * (strlen(string) + 1));

	for (;;)
	{
		const uint32 length = (uint32) strcspn(string, "%");

		pattern->pieces[pattern->npieces++] = (AjBytes){string, length};
		if (string[length] == '\0')
			return pattern;
		string += length + strspn(string + length, "%");
	}
}

/* In multibyte encodings other than UTF-8, one character can look like the end of another. */
AjKernel *
aj_pattern_kernel(AjEvaluator *evaluator, Expr *clause)
{
	const OpExpr *op = (const OpExpr *) clause;
	const Const *constant;
	AjColumnRef column;
	AjPattern *pattern;
	bool is_negated;
	char *string;

	if (!IsA(op, OpExpr))
		return NULL;
	is_negated = op->opfuncid == F_TEXTNLIKE || op->opfuncid == F_BPCHARNLIKE;
	if (!is_negated && op->opfuncid != F_TEXTLIKE &&
		op->opfuncid != F_BPCHARLIKE)
		return NULL;
	constant = lsecond(op->args);
	if (!IsA(constant, Const) || constant->constisnull ||
		!aj_evaluator_find_column(evaluator, linitial(op->args), &column) ||
		!OidIsValid(op->inputcollid) ||
		!get_collation_isdeterministic(op->inputcollid) ||
		(GetDatabaseEncoding() != PG_UTF8 &&
		 pg_database_encoding_max_length() > 1))
		return NULL;
	string = TextDatumGetCString(constant->constvalue);
	if (strpbrk(string, "_\\") != NULL)
		return NULL;
	pattern = split_pattern(string);
	pattern->kernel.select = select_matches;
	pattern->column = column;
	pattern->is_negated = is_negated;
	return &pattern->kernel;
}
