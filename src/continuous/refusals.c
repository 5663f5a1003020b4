/*-------------------------------------------------------------------------
 *
 * refusals.c
 *	  Refuse what a continuous query cannot keep up to date.
 *
 * Every refresh checks again, since a view or a table may have been altered.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/typcache.h"

#include "continuous/tree.h"

/* These are stable only by the settings that a query keeps, or by the types that they print. */
static const char *const printing_functions[] = {"anytextcat",
												 "array_in",
												 "array_out",
												 "array_to_json",
												 "array_to_string",
												 "concat",
												 "concat_ws",
												 "domain_in",
												 "enum_in",
												 "enum_out",
												 "format",
												 "json_build_array",
												 "json_build_object",
												 "jsonb_build_array",
												 "jsonb_build_object",
												 "multirange_out",
												 "phraseto_tsquery",
												 "plainto_tsquery",
												 "quote_literal",
												 "quote_nullable",
												 "range_in",
												 "range_out",
												 "record_out",
												 "row_to_json",
												 "textanycat",
												 "to_char",
												 "to_json",
												 "to_jsonb",
												 "to_number",
												 "to_tsquery",
												 "to_tsvector",
												 "ts_match_tq",
												 "ts_match_tt",
												 "websearch_to_tsquery"};

void
aj_refuse(const char *construct)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("a continuous query cannot use %s", construct)));
}

static void
refuse_if(bool is_used, const char *construct)
{
	if (is_used)
		aj_refuse(construct);
}

static bool
is_positive(Node *count)
{
	const Const *constant = (Const *) eval_const_expressions(NULL, count);

	return IsA(constant, Const) && !constant->constisnull &&
		   DatumGetInt64(constant->constvalue) > 0;
}

/* Checks one level of a query, but not its expressions or tables. */
void
aj_check_query(const Query *query, bool is_existence_test)
{
	refuse_if(query->hasRecursive, "recursion (WITH RECURSIVE)");

	refuse_if(query->setOperations != NULL, "UNION, INTERSECT or EXCEPT");
	refuse_if(query->limitCount != NULL &&
				  !(is_existence_test && is_positive(query->limitCount)),
			  "LIMIT or FETCH FIRST");
	refuse_if(query->limitOffset != NULL, "OFFSET");
	refuse_if(query->rowMarks != NIL, "FOR UPDATE or FOR SHARE");
	refuse_if(query->hasWindowFuncs, "window functions");
	refuse_if(query->hasTargetSRFs, "set-returning functions");
	refuse_if(query->hasDistinctOn, "DISTINCT ON");
	refuse_if(query->groupingSets != NIL, "GROUPING SETS, ROLLUP or CUBE");
}

/* Checks a table that the query names, or a partition of one. */
void
aj_check_table(Relation table, bool with_children)
{
	const FormData_pg_class *form = table->rd_rel;
	const char *kind = NULL;

	if (form->relkind == RELKIND_FOREIGN_TABLE)
		kind = "foreign table";
	else if (form->relkind == RELKIND_MATVIEW)
		kind = "materialized view";
	else if (form->relpersistence == RELPERSISTENCE_TEMP)
		kind = "temporary table";
	else if (form->relpersistence == RELPERSISTENCE_UNLOGGED)
		kind = "unlogged table";
	else if (IsSystemRelation(table))
		kind = "system catalog";
	else if (form->relkind == RELKIND_PARTITIONED_TABLE)
		kind = with_children ? NULL : "ONLY on partitioned table";
	else if (form->relkind != RELKIND_RELATION)
		kind = "sequence";
	else if (with_children &&
			 find_inheritance_children(RelationGetRelid(table), NoLock) != NIL)
		kind = "the inheritance children of table";
	if (kind != NULL)
		aj_refuse(psprintf("%s \"%s\"", kind, RelationGetRelationName(table)));
}

static bool
depends_on_locale(Oid type)
{
	return type == DATEOID || type == TIMEOID || type == TIMETZOID ||
		   type == TIMESTAMPOID || type == TIMESTAMPTZOID ||
		   type == INTERVALOID || type == MONEYOID;
}

/* Is a stable function of the server's as good as immutable, under fixed settings? */
static bool
is_fixed_by_settings(Form_pg_proc function)
{
	const char *name = NameStr(function->proname);
	bool has_such_type = depends_on_locale(function->prorettype);

	for (size_t i = 0; i < lengthof(printing_functions); i++)
	{
		if (strcmp(name, printing_functions[i]) == 0)
			return true;
	}
	for (int i = 0; i < function->pronargs; i++)
		has_such_type |= depends_on_locale(function->proargtypes.values[i]);

	/* The others read the clock, or the server's state. */
	return has_such_type &&
		   function->pronargs > (strcmp(name, "age") == 0 ? 1 : 0) &&
		   strncmp(name, "pg_", 3) != 0;
}

/*
 * A body that is text finds its operators through a refresh's search path.  For a type such as
 * citext, it would silently find those of another type.
 */
static void
check_body(HeapTuple tuple)
{
	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(tuple);

	if (function->prolang == ClanguageId ||
		function->prolang == INTERNALlanguageId ||
		!heap_attisnull(tuple, Anum_pg_proc_prosqlbody, NULL) ||
		!heap_attisnull(tuple, Anum_pg_proc_proconfig, NULL) ||
		OidIsValid(getExtensionOfObject(ProcedureRelationId, function->oid)))
		return;
	for (int i = 0; i < function->pronargs; i++)
	{
		if (lookup_type_cache(function->proargtypes.values[i], TYPECACHE_EQ_OPR)
				->eq_opr >= FirstNormalObjectId)
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg(
					 "a continuous query cannot use function %s(), which takes type %s and has no search path",
					 NameStr(function->proname),
					 format_type_be(function->proargtypes.values[i])),
				 errhint(
					 "Give it one with ALTER FUNCTION ... SET search_path.")));
	}
}

static bool
check_function(Oid id, void *tree)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(id));
	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(tuple);
	const bool is_built_in = function->pronamespace == PG_CATALOG_NAMESPACE &&
							 id < FirstNormalObjectId;

	if (isAnyTempNamespace(function->pronamespace))
		aj_refuse(
			psprintf("temporary function %s()", NameStr(function->proname)));
	if (function->provolatile == PROVOLATILE_VOLATILE)
		aj_refuse(
			psprintf("volatile function %s()", NameStr(function->proname)));
	if (function->provolatile == PROVOLATILE_STABLE &&
		!(is_built_in && is_fixed_by_settings(function)))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("a continuous query cannot use stable function %s()",
					NameStr(function->proname)),
			 errdetail(
				 "Its value could change while the query's tables do not."),
			 is_built_in ?
				 0 :
				 errhint(
					 "Declare it IMMUTABLE if its value depends on its arguments alone.")));
	if (!is_built_in)
	{
		check_body(tuple);
		aj_tree_note(tree, aj_row_version(tuple));
	}
	ReleaseSysCache(tuple);
	return false;
}

/* An enum's label or a composite's attribute may be renamed after the query has printed it. */
static void
note_names(AjTree *tree, Oid type)
{
	if (type < FirstNormalObjectId)
		return;
	check_stack_depth();
	type = getBaseType(type);
	note_names(tree, get_element_type(type));
	note_names(tree, get_range_subtype(type));
	note_names(tree, get_multirange_range(type));
	if (type_is_enum(type))
	{
		CatCList *labels =
			SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));

		for (int i = 0; i < labels->n_members; i++)
			aj_tree_note(tree, aj_row_version(&labels->members[i]->tuple));
		ReleaseSysCacheList(labels);
	}
	else if (get_typtype(type) == TYPTYPE_COMPOSITE)
	{
		TupleDesc attributes = lookup_rowtype_tupdesc_copy(type, -1);

		for (int i = 0; i < attributes->natts; i++)
		{
			aj_tree_note(
				tree,
				string_hash(NameStr(TupleDescAttr(attributes, i)->attname),
							NAMEDATALEN));
			note_names(tree, TupleDescAttr(attributes, i)->atttypid);
		}
	}
}

/* Checks what one node of an expression calls, and notes in the tree's shape what could be redefined. */
void
aj_check_functions(AjTree *tree, Node *node)
{
	if (IsA(node, Var) || IsA(node, Const))
		note_names(tree, exprType(node));
	check_functions_in_node(node, check_function, tree);
}
