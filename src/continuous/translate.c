/*-------------------------------------------------------------------------
 *
 * translate.c
 *	  Turn a parsed query into a tree of parts.
 *
 * Views and subqueries dissolve into the query around them, unless they group.  Their columns
 * become expressions over the fields of their tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "optimizer/tlist.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#include "continuous/tree.h"

/* One level of the query, while it is being translated. */
typedef struct AjLevel
{
	AjTree *tree;
	Query *query;
	struct AjLevel *parent;

	/* For each index of the range table, this lists the expressions of its columns. */
	List **columns;
} AjLevel;

/* Where an expression stands. */
typedef struct AjPlace
{
	AjLevel *level;

	/* Subqueries are joined to this.  If it is NULL, "name" says where they are refused. */
	AjPile *pile;
	const char *name;

	/* In the test of an IN, these are the subquery's columns. */
	List *candidates;
} AjPlace;

static List *translate_query(AjTree *tree, Query *query, AjLevel *parent,
							 AjPile *pile, bool is_existence_test);
static void add_from_item(AjLevel *level, Node *item, AjPile *pile);
static Node *translate(Node *node, AjPlace *place);

static void
note_definition(AjTree *tree, const void *definition)
{
	const char *text = nodeToString(definition);

	aj_tree_note(tree, hash_bytes_extended((const unsigned char *) text,
										   (int) strlen(text), 0));
}

static void
add_pile(AjPile *to, const AjPile *from)
{
	to->inputs = list_concat(to->inputs, from->inputs);
	to->conditions = list_concat(to->conditions, from->conditions);
}

static List *
conjuncts_of(Node *condition)
{
	List *conjuncts = NIL;
	ListCell *cell;

	if (!is_andclause(condition))
		return condition != NULL ? list_make1(condition) : NIL;
	foreach(cell, ((BoolExpr *) condition)->args)
		conjuncts = list_concat(conjuncts, conjuncts_of(lfirst(cell)));
	return conjuncts;
}

/* Makes the pile's only input a join of it with the subquery of EXISTS or IN. */
static AjPart *
join_subquery(const SubLink *link, AjPartKind kind, AjPlace *place)
{
	AjTree *tree = place->level->tree;
	AjPlace test = *place;
	AjPile inner = {0};
	AjPart *left;
	AjPart *right;

	if (place->pile == NULL)
		aj_refuse(psprintf("a subquery in %s", place->name));
	test.candidates =
		translate_query(tree, (Query *) link->subselect, place->level, &inner,
						link->subLinkType == EXISTS_SUBLINK);
	inner.conditions = list_concat(
		inner.conditions, conjuncts_of(translate(link->testexpr, &test)));
	right = aj_tree_collapse(tree, &inner);
	left = aj_tree_collapse(tree, place->pile);
	place->pile->inputs = list_make1(aj_tree_add_part(
		tree, kind, list_make2(left, right), inner.conditions));
	return linitial(place->pile->inputs);
}

static Node *
translate_subquery(const SubLink *link, AjPlace *place)
{
	AjPart *join;

	if (link->subLinkType == ANY_SUBLINK || link->subLinkType == ALL_SUBLINK)
		aj_refuse(
			"NOT IN or ALL with a subquery, or IN with one other than as a whole condition");
	if (link->subLinkType != EXISTS_SUBLINK)
		aj_refuse("a scalar or ARRAY subquery");
	join = join_subquery(link, AJ_PART_MARK, place);
	join->mark =
		aj_tree_add_field(place->level->tree, join, BOOLOID, -1, InvalidOid);
	return aj_field_var(join->mark);
}

static Node *
translate_var(const Var *var, AjPlace *place)
{
	AjPlace home = *place;
	const RangeTblEntry *entry;

	for (Index up = 0; up < var->varlevelsup; up++)
		home.level = home.level->parent;
	entry = rt_fetch(var->varno, home.level->query->rtable);
	if (var->varattno <= 0)
		aj_refuse(var->varattno == 0 ? "a whole-row reference" :
									   "a system column");
	if (entry->rtekind == RTE_JOIN)
		return translate(list_nth(entry->joinaliasvars, var->varattno - 1),
						 &home);
	if (aj_group_entry_keys(entry) != NIL)
		return translate(
			list_nth(aj_group_entry_keys(entry), var->varattno - 1), &home);
	return list_nth(home.level->columns[var->varno], var->varattno - 1);
}

/* Returns NULL unless the node is the time of the transaction, in some type. */
static Node *
translate_clock(Node *node)
{
	Param *clock;

	if (IsA(node, SQLValueFunction) &&
		((SQLValueFunction *) node)->op > SVFOP_LOCALTIMESTAMP_N)
		aj_refuse("CURRENT_USER or another property of the connection");
	if (!IsA(node, SQLValueFunction) &&
		!(IsA(node, FuncExpr) &&
		  (((FuncExpr *) node)->funcid == F_NOW ||
		   ((FuncExpr *) node)->funcid == F_TRANSACTION_TIMESTAMP)))
		return NULL;
	clock = makeNode(Param);
	clock->paramkind = PARAM_EXTERN;
	clock->paramid = AJ_CLOCK_PARAMETER;
	clock->paramtype = TIMESTAMPTZOID;
	clock->paramtypmod = clock->location = -1;
	return coerce_to_target_type(NULL, (Node *) clock, TIMESTAMPTZOID,
								 exprType(node), exprTypmod(node),
								 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
}

static Node *
translate(Node *node, AjPlace *place)
{
	Node *clock;

	if (node == NULL)
		return NULL;
	if ((clock = translate_clock(node)) != NULL)
		return clock;
	aj_check_functions(place->level->tree, node);
	switch (nodeTag(node))
	{
		case T_Var:
			return translate_var((Var *) node, place);
		case T_SubLink:
			return translate_subquery((SubLink *) node, place);
		case T_Param:
			return list_nth(place->candidates, ((Param *) node)->paramid - 1);
		case T_GroupingFunc:
			aj_refuse("GROUPING");
			break;
		case T_Aggref:
			if (((Aggref *) node)->agglevelsup > 0)
				aj_refuse("an outer query's aggregate in a subquery");
			break;
		default:
			break;
	}
	return expression_tree_mutator(node, translate, place);
}

/* The conditions without subqueries go first, so that they come beneath the others' joins. */
static void
add_conditions(Node *condition, AjPlace *place, AjPile *pile)
{
	List *later = NIL;
	ListCell *cell;

	foreach(cell, conjuncts_of(condition))
	{
		if (checkExprHasSubLink(lfirst(cell)))
			later = lappend(later, lfirst(cell));
		else
			pile->conditions =
				lappend(pile->conditions, translate(lfirst(cell), place));
	}
	foreach(cell, later)
	{
		const bool is_negated = is_notclause(lfirst(cell));
		const SubLink *link = is_negated ?
								  (SubLink *) get_notclausearg(lfirst(cell)) :
								  lfirst(cell);

		if (IsA(link, SubLink) &&
			(link->subLinkType == EXISTS_SUBLINK ||
			 (link->subLinkType == ANY_SUBLINK && !is_negated)))
			join_subquery(link, is_negated ? AJ_PART_ANTI : AJ_PART_SEMI,
						  place);
		else
		{
			Node *marked = translate(lfirst(cell), place);

			pile->conditions = lappend(pile->conditions, marked);
		}
	}
}

static AjSource *
source_for(AjTree *tree, Oid table)
{
	AjSource *source;
	int position = 0;

	/* The order of their OIDs is that in which they are locked. */
	for (; position < list_length(tree->sources); position++)
	{
		source = list_nth(tree->sources, position);
		if (source->table == table)
			return source;
		if (source->table > table)
			break;
	}
	source = palloc0(sizeof(AjSource));
	source->table = table;
	tree->sources = list_insert_nth(tree->sources, position, source);
	return source;
}

/* Columns that the table has gained since would shift the numbers of fields, which state is stored by. */
static void
add_table(AjLevel *level, int index, Relation table, AjPile *pile)
{
	const RangeTblEntry *entry = rt_fetch(index, level->query->rtable);
	AjPart *part = aj_tree_add_part(level->tree, AJ_PART_TABLE, NIL, NIL);
	int ncolumns = list_length(entry->eref->colnames);
	List *formulas = NIL;

	aj_check_table(table, entry->inh);
	if (table->rd_rel->relrowsecurity)
		aj_refuse(psprintf("table \"%s\", which has row-level security",
						   RelationGetRelationName(table)));
	part->source = source_for(level->tree, RelationGetRelid(table));
	pile->inputs = lappend(pile->inputs, part);
	for (int i = 0; i < ncolumns; i++)
	{
		const FormData_pg_attribute *column =
			TupleDescAttr(RelationGetDescr(table), i);
		AjField *field =
			aj_tree_add_field(level->tree, part, column->atttypid,
							  column->atttypmod, column->attcollation);

		field->attribute = column->attnum;
		level->columns[index] =
			lappend(level->columns[index], aj_field_var(field));
		formulas = lappend(formulas, aj_virtual_column(table, column->attnum));
		if (llast(formulas) != NULL)
			ncolumns = RelationGetNumberOfAttributes(table);
	}
	for (int i = 0; i < ncolumns; i++)
	{
		Node *formula = list_nth(formulas, i);

		if (formula == NULL)
			continue;
		note_definition(level->tree,
						list_make2(formula, makeInteger(ncolumns)));
		ChangeVarNodes(formula, 1, index, 0);
		lfirst(list_nth_cell(level->columns[index], i)) =
			translate(formula, &(AjPlace){level});
	}
}

static void
add_relation(AjLevel *level, int index, AjPile *pile)
{
	const RangeTblEntry *entry = rt_fetch(index, level->query->rtable);
	Relation relation = relation_open(entry->relid, AccessShareLock);

	if (entry->tablesample != NULL)
		aj_refuse("TABLESAMPLE");
	if (relation->rd_rel->relkind != RELKIND_VIEW ||
		relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		add_table(level, index, relation, pile);
	else
	{
		Query *view = copyObject(get_view_query(relation));
		const AclResult right =
			pg_class_aclcheck(entry->relid, GetUserId(), ACL_SELECT);

		if (right != ACLCHECK_OK)
			aclcheck_error(right, OBJECT_VIEW,
						   RelationGetRelationName(relation));
		note_definition(level->tree, view);
		level->columns[index] =
			translate_query(level->tree, view, NULL, pile, false);
	}
	relation_close(relation, NoLock);
}

/* Each reference to a WITH query gets parts of its own. */
static List *
translate_cte(AjLevel *level, const RangeTblEntry *entry, AjPile *pile)
{
	ListCell *cell;

	for (Index up = 0; up < entry->ctelevelsup; up++)
		level = level->parent;
	foreach(cell, level->query->cteList)
	{
		const CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) == 0)
			return translate_query(level->tree, (Query *) cte->ctequery, level,
								   pile, false);
	}
	elog(ERROR, "could not find WITH query \"%s\"", entry->ctename);
}

static void
add_entry(AjLevel *level, int index, AjPile *pile)
{
	const RangeTblEntry *entry = rt_fetch(index, level->query->rtable);

	if (entry->rtekind == RTE_RELATION)
		add_relation(level, index, pile);
	else if (entry->rtekind == RTE_CTE)
		level->columns[index] = translate_cte(level, entry, pile);
	else if (entry->rtekind != RTE_SUBQUERY)
		aj_refuse(entry->rtekind == RTE_VALUES ? "VALUES" :
												 "a function in FROM");
	else if (entry->lateral)
		aj_refuse("LATERAL");
	else
		level->columns[index] =
			translate_query(level->tree, entry->subquery, level, pile, false);
}

static Bitmapset *
entries_in(const Node *item)
{
	if (IsA(item, RangeTblRef))
		return bms_make_singleton(((const RangeTblRef *) item)->rtindex);
	return bms_join(entries_in(((const JoinExpr *) item)->larg),
					entries_in(((const JoinExpr *) item)->rarg));
}

/* The columns of the nullable side are computed beneath the join, so that they become null too. */
static void
add_outer_join(AjLevel *level, Node *preserved, Node *nullable, Node *condition,
			   AjPile *pile)
{
	const Bitmapset *entries = entries_in(nullable);
	AjPile outer = {0};
	AjPile inner = {0};
	AjPart *left;
	AjPart *right;
	ListCell *cell;

	add_from_item(level, preserved, &outer);
	left = aj_tree_collapse(level->tree, &outer);
	add_from_item(level, nullable, &inner);
	right = aj_tree_collapse(level->tree, &inner);
	for (int index = -1; (index = bms_next_member(entries, index)) >= 0;)
	{
		foreach(cell, level->columns[index])
			lfirst(cell) =
				aj_field_var(aj_tree_compute(level->tree, right, lfirst(cell)));
	}
	add_conditions(condition,
				   &(AjPlace){level, NULL, "an outer join's condition"},
				   &inner);
	right = aj_tree_collapse(level->tree, &inner);
	foreach(cell, aj_tree_fields(level->tree, right->offers))
		((AjField *) lfirst(cell))->is_padded = true;
	outer.inputs = list_make1(aj_tree_add_part(
		level->tree, AJ_PART_LEFT, list_make2(left, right), inner.conditions));
	add_pile(pile, &outer);
}

static void
add_inner_join(AjLevel *level, const List *items, Node *condition, AjPile *pile)
{
	AjPile own = {0};
	ListCell *cell;

	foreach(cell, items)
		add_from_item(level, lfirst(cell), &own);
	add_conditions(condition, &(AjPlace){level, &own}, &own);
	add_pile(pile, &own);
}

static void
add_from_item(AjLevel *level, Node *item, AjPile *pile)
{
	const JoinExpr *join = (JoinExpr *) item;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (IsA(item, RangeTblRef))
		add_entry(level, ((RangeTblRef *) item)->rtindex, pile);
	else if (join->jointype == JOIN_INNER)
		add_inner_join(level, list_make2(join->larg, join->rarg), join->quals,
					   pile);
	else if (join->jointype == JOIN_LEFT)
		add_outer_join(level, join->larg, join->rarg, join->quals, pile);
	else if (join->jointype == JOIN_RIGHT)
		add_outer_join(level, join->rarg, join->larg, join->quals, pile);
	else
		aj_refuse("FULL JOIN");
}

/* Puts groups on the pile, and returns the targets as expressions over those. */
static List *
add_groups(AjLevel *level, List *targets, AjPile *pile)
{
	const Query *query = level->query;
	AjPlace place = {
		level, NULL,
		"GROUP BY, HAVING or the select list of an aggregate query"};
	List *keys = (List *) translate(
		(Node *) get_sortgrouplist_exprs(query->groupClause, query->targetList),
		&place);
	List *results = (List *) translate(
		(Node *) list_concat_copy(targets, conjuncts_of(query->havingQual)),
		&place);

	results = aj_translate_groups(level->tree, pile, keys, results);
	pile->conditions = list_copy_tail(results, list_length(targets));
	return list_truncate(results, list_length(targets));
}

/* Adds the query's inputs and conditions to the pile, and returns its columns. */
static List *
translate_query(AjTree *tree, Query *query, AjLevel *parent, AjPile *pile,
				bool is_existence_test)
{
	AjLevel level = {
		tree, query, parent,
		palloc0(sizeof(List *) * (list_length(query->rtable) + 1))};
	List *columns =
		is_existence_test ? NIL : get_tlist_exprs(query->targetList, false);
	AjPile own = {0};

	aj_check_query(query, is_existence_test);
	add_inner_join(&level, query->jointree->fromlist, query->jointree->quals,
				   &own);
	if (query->hasAggs || query->groupClause != NIL ||
		query->havingQual != NULL)
		columns = add_groups(&level, columns, &own);
	else
		columns =
			(List *) translate((Node *) columns, &(AjPlace){&level, &own});
	if (query->distinctClause != NIL && !is_existence_test)
		columns = aj_translate_groups(tree, &own, columns, columns);
	add_pile(pile, &own);
	return columns;
}

static bool
is_total(const AjField *field)
{
	return field->home->kind == AJ_PART_GROUPS;
}

static bool
is_padded(const AjField *field)
{
	return field->is_padded;
}

/* Does the expression read such a field, directly or not? */
static bool
reads_field(const AjTree *tree, Node *expression,
			bool (*is_such)(const AjField *))
{
	ListCell *cell;

	foreach(cell, aj_tree_fields(tree, aj_fields_in(expression)))
	{
		if (is_such(lfirst(cell)) ||
			reads_field(tree, ((AjField *) lfirst(cell))->expression, is_such))
			return true;
	}
	return false;
}

/* Locks the query's tables and views, but not their partitions. */
AjTree *
aj_translate(const AjInstallation *home, Query *query)
{
	AjTree *tree = palloc0(sizeof(AjTree));
	AjPile pile = {0};
	List *columns;
	AjPart *top;
	ListCell *cell;

	tree->home = home;
	note_definition(tree, query);
	columns = translate_query(tree, query, NULL, &pile, false);
	top = aj_tree_collapse(tree, &pile);
	foreach(cell, columns)
	{
		Node *column = lfirst(cell);
		AjField *output =
			aj_tree_add_field(tree, top, exprType(column), exprTypmod(column),
							  exprCollation(column));

		output->expression = column;
		output->is_padded = reads_field(tree, column, is_padded);
		tree->outputs = lappend(tree->outputs, output);
		if (reads_field(tree, column, is_total))
			tree->has_totals = true;
		else
			tree->identity = lappend(tree->identity, output);
	}
	aj_tree_prune(tree);
	return tree;
}
