allot_test(sim_test . simulation allot_simulation)
set_tests_properties(sim_test PROPERTIES ENVIRONMENT ${POISON_FREED})

add_library(allot_sim_main OBJECT main.cc)
target_link_libraries(allot_sim_main PUBLIC allot_simulation)
add_executable(allot-sim)
target_link_libraries(allot-sim PRIVATE allot_sim_main)

# mutant(NAME FILES GOOD BAD PROMISE [GOOD BAD])
# builds the simulation with a fault put into a copy of each of one or two FILES, and requires it
# to find that PROMISE broken. The copies' symbols win over the library's, so the operator needs no switches.
function(mutant name files good bad promise)
  add_executable(mutant-${name})
  foreach(file ${files})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
    set_source_files_properties(${PROJECT_SOURCE_DIR}/${file} DIRECTORY ${PROJECT_SOURCE_DIR}
                                PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    file(READ ${PROJECT_SOURCE_DIR}/${file} original)
    string(REPLACE "${good}" "${bad}" mutated "${original}")
    if(mutated STREQUAL original)
      message(FATAL_ERROR "Mutant ${name}: ${file} no longer has: ${good}")
    endif()
    get_filename_component(base ${file} NAME)
    file(CONFIGURE OUTPUT ${name}-${base} CONTENT "@mutated@" @ONLY)
    target_sources(mutant-${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}-${base})
    set(good "${ARGV5}")
    set(bad "${ARGV6}")
  endforeach()
  target_compile_options(mutant-${name} PRIVATE -w -O0)
  target_link_libraries(mutant-${name} PRIVATE allot_sim_main)
  add_test(NAME mutant.${name} COMMAND mutant-${name} 1 6000 ${promise})
  set_tests_properties(mutant.${name} PROPERTIES LABELS simulation PASS_REGULAR_EXPRESSION "seed [0-9]+: ${promise}")
endfunction()

# Not in the trees for lint and the sanitizers, where each library is one unit.
if(NOT CMAKE_UNITY_BUILD_BATCH_SIZE STREQUAL 0)
  mutant(trust-the-cache reconcilers/reservation/reservations.cc
         "Meta marked = reservation->meta;"
         "Meta marked = reservation->meta; marked.version = 0; co_return co_await Delete(marked);"
         "P[12]:")
  mutant(ignore-succeeded reconcilers/bindrequest/binder.cc
         "context_.metrics.ObserveSeconds("
         "if (const PodPtr pod = context_.caches.pods.Find(key); pod && !pod->bound()) context_.ledger.Release(pod->meta.uid);
          context_.metrics.ObserveSeconds("
         "P[126]:")
  mutant(roll-back-lost-reply reconcilers/bindrequest/attempt.cc
         "// A lost reply and a conflict can both mean that it is bound."
         "MetadataPatch undo = MetadataPatch::For(flagged_);
          SetBinderLabels(undo, *booking_.pod, {}, {});
          co_await context_.api.Patch(kPods.Path(flagged_.ns, flagged_.name), undo.Json());
          co_return Step::Refused(reply.Message());"
         "P[126]:")
  mutant(no-lease-check reconcilers/bindrequest/attempt.cc
         "co_await *term" "Result<>()"
         "P[126]:")
  mutant(overbook operator/placement/fit.cc
         "total.memory > device.Capacity()" "total.memory > 2 * device.Capacity()"
         "P1:")
  mutant(keep-idle-reservations reconcilers/reservation/reservations.cc
         "co_return co_await Retire(*next);" "co_return Next::OnChange();"
         "P3:")
  mutant(keep-failed-bookings reconcilers/bindrequest/binder.cc
         "if (!bound) context_.ledger.Release(pod->meta.uid);" ""
         "P4:")
  mutant(spare-nobody "operator/placement/victim_search.cc;operator/placement/plan.cc"
         "if (fits_()) Decide(next + 1, victims);" ""
         "P5:"
         "if (!AssumeAll(cluster, places, packer)) continue;" "continue;")
  mutant(evict-a-whole-gang reconcilers/gang/gang_keeper.cc
         "->Partial()" "->Started()"
         "P5:")
  mutant(evict-on-an-old-report reconcilers/eviction/warden.cc
         "return ReportOf(node.name) && ReportOf(node.name)->answer == question;" "return true;"
         "P5:")
  mutant(drain-the-whole-node reconcilers/eviction/cordons.cc
         "return NamesGpu(name, uuid);" "return true;"
         "P5: pod [^ ]+ was evicted")
  mutant(cap-on-any-node "operator/placement/fit.cc;reconcilers/bindrequest/attempt.cc"
         "!cluster_.ledger.Caps(node)" "false"
         "P1: pod [^ ]+ is to be capped"
         "context_.ledger.Caps(*node)" "true")
  mutant(ignore-spread operator/placement/fit.cc
         "pod_->SpreadsFrom(*tenant.booking->pod)" "false"
         "P6:")
  mutant(ignore-roles operator/ledger/gang_book.cc
         "if (role->least > 0) gang_.parts.push_back(PartFor(*role));" ""
         "P6:")
  mutant(any-domain operator/placement/topology_fit.cc
         "if (final) return;" "if (final) { home_ = Domains::kNone; return; }"
         "P6: pod [^ ]+ was bound outside")
  mutant(move-any-pod operator/placement/moves.cc
         "!pod.scheduling->replaceable || " ""
         "P[58]: pod [^ ]+ was evicted")
  mutant(move-on-any-order operator/placement/defrag.cc
         "return meta.deleting ||" "return true ||"
         "P5: pod [^ ]+ was evicted")
  mutant(recall-what-was-not-lent operator/placement/victims.cc
         "return !lender.empty() &&" "return lender.empty() ||"
         "P8: pod [^ ]+ was evicted")
  mutant(wake-a-bystander reconcilers/scheduling/waker.cc
         "context_.caches.pods.Find(key);" "context_.caches.pods.Find(\"default/bystander\");
          if (pod) co_await context_.caches.pods.Patch(MetadataPatch::For(pod->meta).Annotate(keys::kWake, key));"
         "P7:")
  mutant(limits-on-the-caches-word reconcilers/queue/cap_checks.cc
         "if (reading.succeeded >= ticket) continue;" "continue;"
         "P8: pod [^ ]+ took")
  mutant(unreadable-is-empty operator/runtime/kube/reflector.cc
         "forbidden ? !source_.dispensable : !absent" "forbidden ? resource().plural != \"queues\" : !absent"
         "P8: pod [^ ]+ was evicted")
  mutant(keep-the-borrower operator/placement/victims.cc
         "stays + unit.Of(resource) <= floor" "stays < floor"
         "P9: pod [^ ]+ is within")
  mutant(borrow-for-ever operator/placement/quota.cc
         "if (firm) AddFirmCaps(cluster, *account, caps);" ""
         "P9: pod [^ ]+ can never")
  mutant(evict-in-circles operator/placement/rights.cc
         "if (account->used.Of(resource) + amount > shares.Of(*account, resource)) return {};\n      right.by_quota = false;" ""
         "P9: evictions")
  mutant(whole-gpu-on-the-caches-word reconcilers/reservation/driver.cc
         "co_await ReadNeighbours(booking.node, flagged)" "Step::Done()"
         "P10: pod")
  mutant(allocate-over-a-share webhooks/allocation/allocation.cc
         "return !book.RivalOf(claim).empty();" "return false;"
         "P1: claims")
  mutant(outrun-kube-scheduler reconcilers/resourceclaim/driver.cc
         "co_await OutwaitOthers(job)" "Step::Done()"
         "P1: claims")
  mutant(keep-unbound-claims reconcilers/resourceclaim/driver.cc
         "if (left_over) co_return" "if (left_over && job) co_return"
         "P3: allocation")
  mutant(no-search reconcilers/reservation/recovery.cc
         "co_await Look(node, search)" "Result<>()"
         "P10: GPU")
endif()
