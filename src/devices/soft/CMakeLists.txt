anyverbs_layer(soft USES anyverbs_capture anyverbs_device_parts
  SOURCES context.cpp context_domains.cpp context_events.cpp context_memory.cpp context_qps.cpp
          context_srqs.cpp data_path.cpp description.cpp device.cpp express.cpp
          extended_poll.cpp extended_post.cpp host.cpp interface_watch.cpp links.cpp
          post_sends.cpp process.cpp progress.cpp progress_thread.cpp
          qp_translation.cpp reporter.cpp status_desk.cpp troubles.cpp xrc_domains.cpp
          multicast/backlogs.cpp multicast/groups.cpp multicast/roster.cpp
          local/hub.cpp local/inbound.cpp local/outbound.cpp local/publisher.cpp
          local/segments.cpp local/shortcuts.cpp
          relay/entry.cpp relay/station.cpp
          roce/port.cpp roce/probes.cpp roce/sender.cpp roce/steering.cpp
          tap/cut.cpp tap/link.cpp tap/recorder.cpp tap/tap.cpp)
set_source_files_properties(description.cpp PROPERTIES
  COMPILE_DEFINITIONS ANYVERBS_VERSION="${PROJECT_VERSION}")

add_subdirectory(cm)
