#include "patch/python/callgraph.h"

#include "source.h"

static const char SOURCE[] = "import other\n"
                             "def wait(): pass\n"
                             "class Base:\n"
                             " def __init__(self): pass\n"
                             " def stop(self): pass\n"
                             "class Engine(other.Mixin, Base):\n"
                             " def __enter__(self): pass\n"
                             " def run(self, thing):\n"
                             "  called = wait()\n"
                             "  passed = later(wait)\n"
                             "  inherited = self.stop()\n"
                             "  unknown = thing.stop()\n"
                             "  foreign = other.stop()\n"
                             " def shadow(self, wait):\n"
                             "  parameter = wait()\n"
                             "def outer():\n"
                             " def wait(): pass\n"
                             " closure = wait()\n";

static const char *describe_definitions(Document *document, StatementIds ids) {
    const char *list = "";
    VEC_EACH (id, ids) {
        list_add(document, &list, str(definition_path(document, *id)));
    }
    return list;
}

Test(callgraph, variables_go_by_scope_and_methods_by_name) {
    AUTO_DOCUMENT *document = source_open(SOURCE);
    Names names = names_open(document, (Strings){0});
    CallGraph graph = callgraph_open(&names);
    const struct {
        const char *statement, *reference, *expected;
    } cases[] = {
        {"called", "wait", "wait"},
        {"passed", "wait", "wait"},
        {"closure", "wait", "outer.wait"},
        {"parameter", "wait", ""},
        {"inherited", "self.stop", "Base.stop"},
        {"unknown", "thing.stop", "Base.stop"},
        {"foreign", "other.stop", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        StatementIds targets = {0};
        Error error = {0};
        NodeRef ref = source_ref(document, cases[i].statement, cases[i].reference);
        cr_assert(callgraph_targets(&graph, ref, &targets, &error));
        const char *found = describe_definitions(document, targets);
        cr_expect_str_eq(found, cases[i].expected, "%s gave `%s`", cases[i].statement, found);
    }
}

Test(callgraph, references_count_whether_called_or_not) {
    AUTO_DOCUMENT *document = source_open(SOURCE);
    Names names = names_open(document, (Strings){0});
    CallGraph graph = callgraph_open(&names);
    NodeRefs references = {0};
    Error error = {0};
    StatementId wait = source_statement(document, "def wait(): pass\nclass");
    cr_assert(callgraph_references(&graph, wait, &references, &error));
    const char *found = "";
    VEC_EACH (reference, references) {
        list_add_statement(document, &found, reference->statement);
    }
    cr_assert_str_eq(found, "called = wait() | passed = later(wait)");
}

Test(callgraph, a_class_has_the_special_methods_of_its_bases) {
    AUTO_DOCUMENT *document = source_open(SOURCE);
    Names names = names_open(document, (Strings){0});
    CallGraph graph = callgraph_open(&names);
    StatementId engine = source_statement(document, "class Engine");
    cr_expect_str_eq(describe_definitions(document, class_mro(&graph, engine)), "Engine | Base");
    cr_expect_str_eq(describe_definitions(document, callgraph_special_methods(&graph, engine)),
                     "Engine.__enter__ | Base.__init__");
}

Test(callgraph, bases_in_a_circle_end) {
    AUTO_DOCUMENT *document = source_open("class A(B): pass\nclass B(A): pass\n");
    Names names = names_open(document, (Strings){0});
    CallGraph graph = callgraph_open(&names);
    StatementIds mro = class_mro(&graph, source_statement(document, "class B"));
    cr_assert_str_eq(describe_definitions(document, mro), "B | A");
}

Test(callgraph, a_class_of_the_same_name_is_no_base) {
    AUTO_DOCUMENT *document = source_open("class A: pass\nclass A(object): pass\n");
    Names names = names_open(document, (Strings){0});
    CallGraph graph = callgraph_open(&names);
    cr_assert_eq(class_mro(&graph, source_statement(document, "class A(")).count, 1);
}

// The expected orders are CPython's `C.__mro__`, without the classes of other files.
Test(callgraph, ancestors_come_in_method_resolution_order) {
    const struct {
        const char *header, *expected;
    } cases[] = {
        {"class C(metaclass=Meta)", "C"},
        {"class C(Left, metaclass=Meta)", "C | Left | Root"},
        {"class C(Left, option=Mixin)", "C | Left | Root"},
        {"class C(Generic[Root])", "C"},
        {"class C(Root[Mixin])", "C | Root"},
        {"class C(other.Root)", "C"},
        {"class C(Mixin.Inner)", "C | Mixin.Inner"},
        {"class C(same(Left))", "C | Left | Root"},
        {"class C(Left, Mixin)", "C | Left | Root | Mixin"},
        {"class C(Left, Right)", "C | Left | Right | Root"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA arena = {0};
        AUTO_DOCUMENT *document = source_open(format(&arena,
                                                     "class Meta(type): pass\n"
                                                     "class Root: pass\n"
                                                     "class Left(Root): pass\n"
                                                     "class Right(Root): pass\n"
                                                     "class Mixin:\n"
                                                     " class Inner: pass\n"
                                                     "%s: pass\n",
                                                     cases[i].header));
        Names names = names_open(document, (Strings){0});
        CallGraph graph = callgraph_open(&names);
        StatementId class = source_statement(document, "class C");
        const char *found = describe_definitions(document, class_mro(&graph, class));
        cr_expect_str_eq(found, cases[i].expected, "%s gave `%s`", cases[i].header, found);
    }
}

Test(callgraph, of_a_metaclass_only_the_call_runs_for_an_instance) {
    AUTO_DOCUMENT *document = source_open("class Meta(type):\n"
                                          " def __init__(cls, *rest): pass\n"
                                          " def __call__(cls): pass\n"
                                          "class Engine(metaclass=Meta): pass\n");
    Names names = names_open(document, (Strings){0});
    CallGraph graph = callgraph_open(&names);
    StatementId engine = source_statement(document, "class Engine");
    cr_expect_str_eq(describe_definitions(document, callgraph_special_methods(&graph, engine)),
                     "Meta.__call__");
    cr_expect_eq(class_find_method(&graph, engine, str("__call__")), MODULE);
}

Test(callgraph, a_hierarchy_joins_all_the_bases_of_a_class) {
    AUTO_DOCUMENT *document =
        source_open("class A: pass\nclass B: pass\nclass C(A, B): pass\nclass D: pass\n");
    Names names = names_open(document, (Strings){0});
    CallGraph graph = callgraph_open(&names);
    StatementId hierarchy = class_hierarchy(&graph, source_statement(document, "class C"));
    cr_expect_eq(class_hierarchy(&graph, source_statement(document, "class A")), hierarchy);
    cr_expect_eq(class_hierarchy(&graph, source_statement(document, "class B")), hierarchy);
    cr_expect_neq(class_hierarchy(&graph, source_statement(document, "class D")), hierarchy);
}
